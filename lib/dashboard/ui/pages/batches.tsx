import type { VNode } from 'preact';
import type { View } from '../api.js';
import { Badge, Card, Empty, Heading, Pager, Time } from '../components.js';
import { formatNumber } from '../format.js';
import { Live } from '../live.js';
import { link, type Route } from '../route.js';
import { Table } from '../table.js';

type Batch = View<'batches'>['batches'][number];

const PARTS = ['completed', 'failed', 'cancelled', 'pending'] as const;

export function BatchesPage({ route }: { route: Route }): VNode {
  return (
    <>
      <Heading title="Batches" />
      <Live view="batches" input={{ cursor: route.params.cursor }}>
        {({ batches, cursor }) => (
          <Card>
            {batches.length === 0 ? (
              <Empty title="No batches">
                Group jobs with <code>solidQueue.batch()</code> to follow them together, and to run a job when all have
                finished.
              </Empty>
            ) : (
              <Table
                rows={batches}
                keyOf={({ id }) => id}
                columns={[
                  { label: 'Batch', cell: ({ id }) => <a href={link('jobs', { batchId: id })}>Batch #{id}</a> },
                  { label: 'State', cell: ({ state }) => <Badge tone={state} /> },
                  { label: 'Jobs', kind: 'number', cell: ({ total }) => formatNumber(total) },
                  { label: 'Progress', cell: (batch) => <BatchProgress batch={batch} /> },
                  { label: 'Created', kind: 'number', cell: ({ createdAt }) => <Time at={createdAt} /> },
                  { label: 'Finished', kind: 'number', cell: ({ finishedAt }) => <Time at={finishedAt} /> },
                ]}
              />
            )}
            <Pager route={route} by="cursor" next={cursor} />
          </Card>
        )}
      </Live>
    </>
  );
}

export function BatchProgress({ batch }: { batch: Batch }): VNode {
  const parts = PARTS.filter((part) => batch[part] > 0);
  return (
    <div>
      <div class="bar">
        {parts.map((part) => (
          <span key={part} class={part} style={{ flexGrow: String(batch[part]) }} />
        ))}
      </div>
      <p class="detail">{parts.map((part) => `${formatNumber(batch[part])} ${part}`).join(', ') || 'Empty'}</p>
    </div>
  );
}
