import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { View } from '../api.js';
import { Chart, COLOURS, DURATION_STEPS } from '../chart.js';
import { Badge, Card, Empty, Facts, Heading, JobLink, QueueLink, Time } from '../components.js';
import { formatDuration, formatNumber, plural } from '../format.js';
import { Live } from '../live.js';
import { link } from '../route.js';
import { Table } from '../table.js';

type Process = View<'processes'>['processes'][number];
type Worker = Process['workers'][number];

const PATHS: Record<NonNullable<Process['wakeUp']>['adapter'], string> = {
  postgresql_notify: 'PostgreSQL NOTIFY',
  redis: 'Redis',
  polling: 'Polling',
  in_process: 'In this process only',
  configured: "The app's own adapter",
};

/** With more processes than this each starts folded, so that a fleet does not draw hundreds of charts. */
const MAX_UNFOLDED = 4;

export function ProcessesPage(): VNode {
  return (
    <>
      <Heading title="Processes" />
      <Live view="processes" input={{}}>
        {({ processes }) =>
          processes.length === 0 ? (
            <Card>
              <Empty title="No worker process is running">
                A process appears here when it starts with a <code>@Processor</code>. Those that only add jobs are not
                listed.
              </Empty>
            </Card>
          ) : (
            processes.map((process) => (
              <ProcessCard key={process.id} process={process} unfolded={processes.length <= MAX_UNFOLDED} />
            ))
          )
        }
      </Live>
    </>
  );
}

function ProcessCard({ process, unfolded }: { process: Process; unfolded: boolean }): VNode {
  const [open, setOpen] = useState(unfolded);
  const { wakeUp, workers, workerCount, jobs, running } = process;
  const floor = wakeUp?.measuredFloorMs ?? null;
  return (
    <Card
      title={`${process.hostname}, pid ${process.pid}`}
      aside={
        <>
          <Badge tone={process.alive ? 'completed' : 'failed'}>{process.alive ? 'alive' : 'silent'}</Badge>
          <button aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? 'Hide' : 'Show'} details
          </button>
        </>
      }
    >
      <Facts
        facts={{
          Started: <Time at={process.startedAt} />,
          Heartbeat: <Time at={process.heartbeatAt} />,
          Running: plural(running, 'job'),
          'Wake-up path': wakeUp ? PATHS[wakeUp.adapter] : 'Being probed',
          'Measured floor': floor === null ? 'Not measured' : formatDuration(floor),
          'Woken by other processes': wakeUp && (wakeUp.crossesProcesses ? 'Yes' : 'No'),
        }}
      />
      {wakeUp && <p class="footnote">Why this path: {wakeUp.reason}</p>}
      {open && (
        <>
          {jobs.length > 0 && (
            <Table
              rows={jobs}
              keyOf={({ id }) => id}
              columns={[
                { label: 'Running job', cell: ({ id, name }) => <JobLink id={id} name={name} /> },
                { label: 'Queue', cell: ({ queue }) => <QueueLink name={queue} /> },
                { label: 'Claimed', kind: 'number', cell: ({ claimedAt }) => <Time at={claimedAt} /> },
              ]}
            />
          )}
          {running > jobs.length && (
            <p class="footnote">
              These are the oldest of {formatNumber(running)}.{' '}
              <a href={link('jobs', { state: 'running' })}>See all running jobs</a>.
            </p>
          )}
          <div class="workers">
            {workers.map((worker) => (
              <WorkerPanel worker={worker} times={process.sampledAt} />
            ))}
          </div>
          {workerCount > workers.length && (
            <p class="footnote">Not shown: {plural(workerCount - workers.length, 'more worker')}.</p>
          )}
        </>
      )}
    </Card>
  );
}

function WorkerPanel({ worker, times }: { worker: Worker; times: number[] }): VNode {
  const { queues, running, concurrency, overdue, polling, intervals } = worker;
  const interval = formatDuration(polling.currentInterval);
  const limits = `${formatDuration(polling.minInterval)} to ${formatDuration(polling.maxInterval)}`;
  return (
    <div class="worker">
      <h3>
        {queues.join(', ')} <span class="muted">{`${running} of ${concurrency} slots busy`}</span>{' '}
        {overdue > 0 && <Badge tone="failed">{overdue} still running after an abort</Badge>}
      </h3>
      <p class="detail">
        Polls every {interval} ({polling.adaptive ? `adapts from ${limits}` : 'fixed'})<br />
        {plural(polling.polls, 'poll')}, {Math.round(polling.emptyRate * 100)}% empty
      </p>
      {times.length > 1 ? (
        <Chart
          label={`Polling interval over time, now ${interval}`}
          times={times}
          height={120}
          format={formatDuration}
          steps={DURATION_STEPS}
          series={[{ label: 'Polling interval', colour: COLOURS.indigo, values: intervals }]}
        />
      ) : (
        <p class="detail">Its chart starts with the next heartbeat.</p>
      )}
    </div>
  );
}
