import type { ComponentChildren, VNode } from 'preact';

export interface Column<Row> {
  label: string;
  cell: (row: Row) => ComponentChildren;
  kind?: 'number' | 'actions';
}

interface Props<Row> {
  rows: Row[];
  keyOf: (row: Row) => string;
  columns: (Column<Row> | false)[];
}

/** On a phone each row becomes a block, headed by its first cell. */
export function Table<Row>({ rows, keyOf, columns }: Props<Row>): VNode {
  const shown = columns.filter((column) => column !== false);
  return (
    <table class="rows">
      <thead>
        <tr>
          {shown.map(({ label, kind }) => (
            <th scope="col" class={kind}>
              <span>{label}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {shown.map(({ label, kind, cell }) => (
              <td class={kind} data-label={label}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
