import type { VNode } from 'preact';
import { postAction, readOnly, type View } from '../api.js';
import { Buttons, type Command } from '../commands.js';
import { Card, Empty, Heading, Json, Pager, QueueLink, Search, Time } from '../components.js';
import { Live } from '../live.js';
import type { Route } from '../route.js';
import { type Column, Table } from '../table.js';

type Task = View<'schedules'>['items'][number];

const runNow = ({ key }: Task): Command => ({
  label: 'Run now',
  run: async () => `Added job ${(await postAction('runSchedule', { key })).id} for ${key}.`,
});

const COLUMNS: (Column<Task> | false)[] = [
  {
    label: 'Task',
    cell: ({ key, source, data }) => (
      <>
        <strong>{key}</strong>
        <p class="detail">{source === 'code' ? 'Declared in code' : 'Added at run time'}</p>
        {data && (
          <details class="detail">
            <summary>Data</summary>
            <Json payload={data} />
          </details>
        )}
      </>
    ),
  },
  {
    label: 'Schedule',
    cell: ({ schedule, timeZone }) => (
      <>
        <code>{schedule}</code>
        {timeZone && <p class="detail">{timeZone}</p>}
      </>
    ),
  },
  { label: 'Queue', cell: ({ queue }) => <QueueLink name={queue} /> },
  { label: 'Job', cell: ({ name }) => name },
  { label: 'Last run', kind: 'number', cell: ({ lastRunAt }) => <Time at={lastRunAt} /> },
  { label: 'Next run', kind: 'number', cell: ({ nextRunAt }) => <Time at={nextRunAt} /> },
  !readOnly && { label: 'Actions', kind: 'actions', cell: (task) => <Buttons commands={[runNow(task)]} /> },
];

export function SchedulesPage({ route }: { route: Route }): VNode {
  const { search, offset = 0 } = route.params;
  return (
    <>
      <Heading title="Schedules">
        <Search route={route} label="Find a schedule" />
      </Heading>
      <Live view="schedules" input={{ search, offset: Number(offset) }}>
        {({ items, next }) => (
          <Card>
            {items.length > 0 ? (
              <Table rows={items} keyOf={({ key }) => key} columns={COLUMNS} />
            ) : search ? (
              <Empty title="No schedule matches">Search by its key, its queue or its job's name.</Empty>
            ) : (
              <Empty title="No schedules">
                Declare one with <code>@Recurring</code>, the <code>recurring</code> option or{' '}
                <code>upsertRecurring</code>. Those in code are listed while a process that declares them is running.
              </Empty>
            )}
            <Pager route={route} by="offset" next={next} />
          </Card>
        )}
      </Live>
    </>
  );
}
