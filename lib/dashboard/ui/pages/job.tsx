import type { VNode } from 'preact';
import { type BlockedBy, isFinished } from '../../../jobs/job-record.js';
import type { View } from '../api.js';
import { Buttons } from '../commands.js';
import { Badge, Card, Empty, Facts, Heading, JobLink, Json, QueueLink, Time } from '../components.js';
import { capitalize, formatTime } from '../format.js';
import { jobCommands } from '../job-commands.js';
import { Live } from '../live.js';
import { link, type Route } from '../route.js';

type Job = NonNullable<View<'job'>['job']>;

export function JobPage({ route }: { route: Route }): VNode {
  const { id = '' } = route.params;
  return (
    <Live view="job" input={{ id }}>
      {({ job }) =>
        job ? (
          <Details job={job} />
        ) : (
          <>
            <Heading title={`Job #${id}`} />
            <Card>
              <Empty title="There is no such job">
                It may have been removed, or have finished and outlived its retention.{' '}
                <a href={link('jobs')}>See the jobs that there are</a>.
              </Empty>
            </Card>
          </>
        )
      }
    </Live>
  );
}

function Details({ job }: { job: Job }): VNode {
  const when = (at: string | null): VNode | null =>
    at === null ? null : (
      <>
        <Time at={at} />
        <p class="detail">{formatTime(at)}</p>
      </>
    );
  return (
    <>
      <Heading title={`${job.name} #${job.id}`}>
        <Badge tone={job.state} />
        <Buttons commands={jobCommands(job)} />
      </Heading>
      {job.blockedBy && (
        <p class="notice">
          <Blockage {...job.blockedBy} />
        </p>
      )}
      {job.queuePaused && !isFinished(job.state) && job.state !== 'running' && (
        <p class="notice">
          It will not start while its queue, <QueueLink name={job.queue} />, is paused.
        </p>
      )}
      <Card>
        <Facts
          facts={{
            Queue: <QueueLink name={job.queue} />,
            Attempts: `${job.attempt} of ${job.maxAttempts}`,
            Priority: job.priority,
            Batch: job.batchId && <a href={link('jobs', { batchId: job.batchId })}>#{job.batchId}</a>,
            Enqueued: when(job.enqueuedAt),
            Due: job.runAt !== job.enqueuedAt && when(job.runAt),
            Finished: when(job.finishedAt),
          }}
        />
      </Card>
      <div class="pair">
        {(['data', 'result', 'progress', 'metadata'] as const).map((field) => {
          const payload = job[field];
          return (
            (payload || field === 'data') && (
              <Card key={field} title={capitalize(field)}>
                {payload ? <Json payload={payload} /> : <p class="footnote">This job has no data.</p>}
              </Card>
            )
          );
        })}
      </div>
      {job.errors.length > 0 && <Errors job={job} />}
    </>
  );
}

export function Blockage({ type, key, group, holders }: BlockedBy): VNode {
  return (
    <>
      Waits for the {type === 'rateLimit' ? 'rate' : 'concurrency'} limit on <code>{key}</code>
      {group !== undefined && (
        <>
          {' '}
          in the group <code>{group}</code>
        </>
      )}
      {holders.length > 0 && (type === 'rateLimit' ? ', used up by' : ', held by')}
      {holders.map((id) => (
        <JobLink id={id} />
      ))}
    </>
  );
}

function Errors({ job: { errors, attempt, state } }: { job: Job }): VNode {
  // Only the latest errors are kept, and a retry by hand starts the attempts again, so they are numbered from the end.
  const failedAttempts = attempt - (state === 'running' || state === 'completed' ? 1 : 0);
  return (
    <Card title="Errors">
      {errors.toReversed().map((error, index) => (
        <details key={`${error.at} ${errors.length - index}`} class="attempt" open={index === 0}>
          <summary>
            <span class="muted">
              {index < failedAttempts ? `Attempt ${failedAttempts - index}` : 'Before a retry'}, <Time at={error.at} />
            </span>
            <span class="error">
              {error.name}: {error.message}
            </span>
          </summary>
          <pre tabIndex={0}>{error.stack ?? 'It has no stack trace.'}</pre>
        </details>
      ))}
    </Card>
  );
}
