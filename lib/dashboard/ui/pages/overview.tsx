import type { VNode } from 'preact';
import { JOB_STATES } from '../../../jobs/job-record.js';
import { readOnly, type View } from '../api.js';
import { Buttons } from '../commands.js';
import { Badge, CapNote, Card, Empty, Heading, Pager, QueueLink, Search } from '../components.js';
import { capitalize, formatCount, formatDuration, plural } from '../format.js';
import { pauseCommand } from '../job-commands.js';
import { Live } from '../live.js';
import { link, type Route } from '../route.js';
import { type Column, Table } from '../table.js';
import { Charts, minutesOf, RangePicker } from './charts.js';

type Overview = View<'overview'>;
type Queue = Overview['queues']['items'][number];

export function OverviewPage({ route }: { route: Route }): VNode {
  const { search, offset = 0 } = route.params;
  return (
    <>
      <Heading title="Overview">
        <RangePicker route={route} />
      </Heading>
      <Live view="overview" input={{ minutes: minutesOf(route), search, offset: Number(offset) }}>
        {(overview) => (
          <>
            <Summary overview={overview} route={route} />
            <Queues queues={overview.queues} route={route} />
            <CapNote counts={overview.counts} limit={overview.countLimit} />
          </>
        )}
      </Live>
    </>
  );
}

export function QueuePage({ route }: { route: Route }): VNode {
  const { queue = '' } = route.params;
  return (
    <Live key={queue} view="overview" input={{ queue, minutes: minutesOf(route) }}>
      {(overview) => {
        const { paused = false, latencyMs = 0 } = overview.queues.items[0] ?? {};
        return (
          <>
            <Heading title={queue}>
              {paused && <Badge tone="blocked">paused</Badge>}
              <RangePicker route={route} />
              <Buttons commands={[pauseCommand({ name: queue, paused })]} />
            </Heading>
            <p class="muted">
              {latencyMs > 0 ? `Its next job has waited ${formatDuration(latencyMs)}.` : 'No job is ready to run.'}{' '}
              <a href={link('failures', { queue })}>See its failures by error</a>.
            </p>
            <Summary overview={overview} route={route} queue={queue} />
            <CapNote counts={overview.counts} limit={overview.countLimit} />
          </>
        );
      }}
    </Live>
  );
}

function Summary({ overview, route, queue }: { overview: Overview; route: Route; queue?: string }): VNode {
  return (
    <>
      <Warnings {...overview} />
      <div class="tiles">
        {JOB_STATES.map((state) => (
          <a class={`tile ${state}`} href={link('jobs', { queue, state })}>
            <span>{capitalize(state)}</span> <strong>{formatCount(overview.counts[state])}</strong>
          </a>
        ))}
      </div>
      <Charts points={overview.throughput} minutes={minutesOf(route)} />
    </>
  );
}

function Warnings({ processes, unhandled }: Overview): VNode {
  const more = unhandled.total - unhandled.items.length;
  return (
    <>
      {processes.alive === 0 && (
        <p class="notice">
          <strong>No worker process is running</strong>, so jobs will wait. Start the app with its processors, or run{' '}
          <code>solid-queue work</code>.
        </p>
      )}
      {processes.silent > 0 && (
        <p class="notice">
          <a href={link('processes')}>{plural(processes.silent, 'process has', 'processes have')} gone silent</a>. A
          live process recovers the jobs that {processes.silent === 1 ? 'it' : 'they'} held.
        </p>
      )}
      {unhandled.total > 0 && (
        <section class="notice" aria-label="Unhandled jobs">
          <strong>No live process handles these jobs.</strong> Deploy a processor for them, or check the names for a
          typo.
          <ul class="chips">
            {unhandled.items.map(({ queue, name, ...count }) => (
              <li>
                <a href={link('jobs', { queue, name, state: 'ready' })}>
                  {queue} › {name}
                </a>{' '}
                {formatCount(count)}
              </li>
            ))}
            {more > 0 && <li>and {formatCount({ count: more, capped: unhandled.capped })} more</li>}
          </ul>
        </section>
      )}
    </>
  );
}

function Queues({ queues, route }: { queues: Overview['queues']; route: Route }): VNode {
  const countColumns = JOB_STATES.map((state): Column<Queue> => ({
    label: capitalize(state),
    kind: 'number',
    cell: ({ name, counts }) => (
      <a class={`count ${counts[state].count > 0 ? state : 'zero'}`} href={link('jobs', { queue: name, state })}>
        {formatCount(counts[state])}
      </a>
    ),
  }));
  return (
    <Card title="Queues" aside={<Search route={route} label="Find a queue" />}>
      {queues.items.length > 0 ? (
        <Table
          rows={queues.items}
          keyOf={({ name }) => name}
          columns={[
            {
              label: 'Queue',
              cell: ({ name, paused }) => (
                <>
                  <QueueLink name={name} /> {paused && <Badge tone="blocked">paused</Badge>}
                </>
              ),
            },
            ...countColumns,
            {
              label: 'Latency',
              kind: 'number',
              cell: ({ latencyMs }) => (latencyMs > 0 ? formatDuration(latencyMs) : <span class="muted">–</span>),
            },
            !readOnly && {
              label: 'Actions',
              kind: 'actions',
              cell: (queue) => <Buttons commands={[pauseCommand(queue)]} />,
            },
          ]}
        />
      ) : route.params.search ? (
        <Empty title="No queue matches">Try a shorter part of its name.</Empty>
      ) : (
        <Empty title="No queues yet">
          A queue appears once it has a job or a processor: <code>solidQueue.queue('mail').add('welcome', data)</code>
        </Empty>
      )}
      <Pager route={route} by="offset" next={queues.next} />
    </Card>
  );
}
