import type { VNode } from 'preact';
import { isFinished, JOB_STATES, type JobState } from '../../../jobs/job-record.js';
import type { Filter } from '../../inputs.js';
import { readOnly, type View } from '../api.js';
import { Buttons } from '../commands.js';
import { Badge, CapNote, Card, Empty, Form, Heading, JobLink, Pager, QueueLink, Time } from '../components.js';
import { capitalize, formatCount } from '../format.js';
import { bulkCommands, jobCommands } from '../job-commands.js';
import { Live } from '../live.js';
import { go, link, type Route } from '../route.js';
import { type Column, Table } from '../table.js';
import { BatchProgress } from './batches.js';
import { Blockage } from './job.js';

type Job = View<'jobs'>['jobs'][number];

const WHEN_EMPTY: Record<JobState, string> = {
  scheduled: 'Jobs with a delay, and those waiting for their next attempt, appear here.',
  blocked: 'Jobs that wait for a concurrency or rate limit appear here.',
  ready: 'Nothing is waiting for a worker.',
  running: 'Jobs appear here while a worker holds them.',
  completed: 'Completed jobs stay here for as long as the retention option keeps them.',
  failed: 'Jobs that have used all their attempts appear here.',
  cancelled: 'Cancelled jobs appear here, and can be retried.',
};

function filterOf({ params: { queue, name, key, batchId, since, until, state } }: Route): Filter {
  // Only a batch's jobs have an index that spans the states.
  const chosen = JOB_STATES.find((known) => known === state) ?? (batchId ? undefined : 'ready');
  return { state: chosen, queue, name, key, batchId, since, until };
}

export function JobsPage({ route }: { route: Route }): VNode {
  const filter = filterOf(route);
  const { state, queue, ...others } = filter;
  // The counts are those of whole queues.
  const isNarrowed = Object.values(others).some(Boolean);
  return (
    <>
      <Heading title={filter.batchId ? `Batch #${filter.batchId}` : 'Jobs'}>
        <Form onSubmit={({ id }) => go('job', { id: id?.trim().replace('#', '') })}>
          <input name="id" required inputMode="numeric" aria-label="Go to job id" placeholder="Go to job id" />
        </Form>
      </Heading>
      <Filters filter={filter} />
      <Live view="jobs" input={{ filter, cursor: route.params.cursor }}>
        {({ jobs, cursor, counts, countLimit, queues, batch }) => (
          <>
            <datalist id="queues">
              {queues.map((name) => (
                <option value={name} />
              ))}
            </datalist>
            {batch && <BatchProgress batch={batch} />}
            <Card>
              <header>
                <nav class="tabs" aria-label="States">
                  {[...(filter.batchId ? [undefined] : []), ...JOB_STATES].map((tab) => (
                    <a href={link('jobs', { ...filter, state: tab })} aria-current={tab === state}>
                      {capitalize(tab ?? 'all')} {tab && !isNarrowed && <small>{formatCount(counts[tab])}</small>}
                    </a>
                  ))}
                </nav>
                {state && jobs.length > 0 && <Buttons commands={bulkCommands({ ...filter, state })} />}
              </header>
              {jobs.length > 0 ? (
                <Table rows={jobs} keyOf={({ id }) => id} columns={columnsFor(state)} />
              ) : (
                <Empty title={`No ${state ?? ''} jobs`}>
                  {isNarrowed || queue || !state ? 'Nothing matches this filter.' : WHEN_EMPTY[state]}
                  {state === 'ready' && queue && ' Jobs of a queue that no process handles may still be scheduled.'}
                </Empty>
              )}
              <Pager route={route} by="cursor" next={cursor} />
            </Card>
            {!isNarrowed && <CapNote counts={counts} limit={countLimit} />}
          </>
        )}
      </Live>
    </>
  );
}

function columnsFor(state: JobState | undefined): (Column<Job> | false)[] {
  const time: Column<Job> =
    state === 'scheduled'
      ? { label: 'Runs', cell: (job) => <Time at={job.runAt} /> }
      : state && isFinished(state)
        ? { label: 'Finished', cell: (job) => <Time at={job.finishedAt} /> }
        : { label: 'Enqueued', cell: (job) => <Time at={job.enqueuedAt} /> };
  return [
    {
      label: 'Job',
      cell: (job) => (
        <>
          <JobLink id={job.id} name={job.name} />
          {job.blockedBy ? (
            <p class="detail">
              <Blockage {...job.blockedBy} />
            </p>
          ) : (
            job.error && job.state !== 'completed' && <p class="detail error">{job.error}</p>
          )}
        </>
      ),
    },
    !state && { label: 'State', cell: (job) => <Badge tone={job.state} /> },
    { label: 'Queue', cell: (job) => <QueueLink name={job.queue} /> },
    time,
    { label: 'Priority', kind: 'number', cell: (job) => job.priority },
    { label: 'Attempts', kind: 'number', cell: (job) => `${job.attempt} of ${job.maxAttempts}` },
    !readOnly && { label: 'Actions', kind: 'actions', cell: (job) => <Buttons commands={jobCommands(job)} /> },
  ];
}

/** The address holds instants, so a link means the same in every time zone; the fields show local time. */
function toLocal(instant: string | undefined): string {
  const time = new Date(instant ?? NaN);
  if (Number.isNaN(time.getTime())) return '';
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

const toInstant = (local: string | undefined): string | undefined => local && new Date(local).toISOString();

function Filters({ filter }: { filter: Filter }): VNode {
  const { state, batchId, ...fields } = filter;
  return (
    <Form
      class="filters"
      onSubmit={(form) =>
        go('jobs', { state, batchId, ...form, since: toInstant(form.since), until: toInstant(form.until) })
      }
    >
      <label>
        Queue <input name="queue" list="queues" placeholder="Any" defaultValue={filter.queue ?? ''} />
      </label>
      <label>
        Job name <input name="name" placeholder="Any" defaultValue={filter.name ?? ''} />
      </label>
      <label>
        Unique or limit key <input name="key" placeholder="Any" defaultValue={filter.key ?? ''} />
      </label>
      <label>
        Enqueued from <input name="since" type="datetime-local" defaultValue={toLocal(filter.since)} />
      </label>
      <label>
        Enqueued before <input name="until" type="datetime-local" defaultValue={toLocal(filter.until)} />
      </label>
      <div class="buttons">
        <button class="primary">Filter</button>
        {Object.values(fields).some(Boolean) && <a href={link('jobs', { state, batchId })}>Clear</a>}
      </div>
    </Form>
  );
}
