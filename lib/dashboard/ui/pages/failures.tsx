import type { VNode } from 'preact';
import { Card, Empty, Heading, QueueLink, Time } from '../components.js';
import { formatCount, formatNumber, plural } from '../format.js';
import { Live } from '../live.js';
import { link, type Route } from '../route.js';
import { Table } from '../table.js';

export function FailuresPage({ route }: { route: Route }): VNode {
  const { queue } = route.params;
  return (
    <>
      <Heading title={queue ? `Failures in ${queue}` : 'Failures'}>
        <a href={link('jobs', { queue, state: 'failed' })}>List and retry failed jobs</a>
      </Heading>
      <Live view="failures" input={{ queue }}>
        {({ groups, total, omittedQueues }) => (
          <>
            <Card>
              {groups.length === 0 ? (
                <Empty title="No failed jobs">Jobs that use all their attempts are grouped here by their errors.</Empty>
              ) : (
                <Table
                  rows={groups}
                  keyOf={(group) => `${group.queue}\n${group.error}`}
                  columns={[
                    {
                      label: 'Error',
                      cell: ({ error, newestJobId }) => (
                        <a class="error" href={link('job', { id: newestJobId })} title="Open its newest job">
                          {error}
                        </a>
                      ),
                    },
                    { label: 'Queue', cell: (group) => <QueueLink name={group.queue} /> },
                    { label: 'Jobs', kind: 'number', cell: formatCount },
                    { label: 'First seen', kind: 'number', cell: ({ firstAt }) => <Time at={firstAt} /> },
                    { label: 'Last seen', kind: 'number', cell: ({ lastAt }) => <Time at={lastAt} /> },
                  ]}
                />
              )}
            </Card>
            {total > groups.length && (
              <p class="hint">
                These are the {groups.length} most frequent of {formatNumber(total)} errors.
              </p>
            )}
            {omittedQueues > 0 && (
              <p class="hint">
                Not shown: {plural(omittedQueues, 'queue')} with only older failures. Each queue's own page links to its
                failures.
              </p>
            )}
            {groups.some(({ capped }) => capped) && (
              <p class="hint">A count with + is capped: only the latest failures of its queue were read.</p>
            )}
          </>
        )}
      </Live>
    </>
  );
}
