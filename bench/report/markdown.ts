import { BULLMQ_REDIS, US, US_MARIADB, US_SQLITE } from '../contenders/contenders.js';
import { format, median } from '../support/numbers.js';
import { bestPostgresPeer, ratio, type Column, type Results, type ScenarioResult } from './results.js';

function table(header: string[], rows: string[][], align: 'left' | 'right'): string {
  const widths = header.map((title, index) => Math.max(3, title.length, ...rows.map((row) => row[index]!.length)));
  const isRight = (index: number): boolean => align === 'right' && index > 0;
  const rule = widths.map((width, index) => '-'.repeat(width - 1) + (isRight(index) ? ':' : '-'));
  const pad = (cell: string, index: number): string => cell[isRight(index) ? 'padStart' : 'padEnd'](widths[index]!);
  return [header, rule, ...rows].map((row) => `| ${row.map(pad).join(' | ')} |`).join('\n');
}

function cell({ samples, limit = Infinity }: Column, row: string): string {
  const values = samples[row];
  if (!values) return '';
  const middle = median(values) > limit ? `**${format(median(values))}**` : format(median(values));
  const [least, most] = [format(Math.min(...values)), format(Math.max(...values))];
  return least === most ? middle : `${middle} (${least}–${most})`;
}

function ratioRows(columns: Column[]): string[][] {
  const row = (title: string, of: (column: Column) => number | undefined): string[] => [
    title,
    ...columns.map(of).map((value) => (value === undefined ? '' : `**${value.toFixed(2)}×**`)),
  ];
  return [
    row('Ours ÷ best peer on PostgreSQL', (column) => ratio(column, US.label, bestPostgresPeer(column))),
    ...[US, US_MARIADB, US_SQLITE].map(({ label }) =>
      row(`${label.replace(US.label, 'Ours')} ÷ BullMQ on Redis`, (column) => ratio(column, label, BULLMQ_REDIS.label)),
    ),
  ].filter((cells) => cells.slice(1).some(Boolean));
}

export function scenarioMarkdown({ name, description, scale, columns, failures }: ScenarioResult): string {
  const rows = [...new Set(columns.flatMap(({ samples }) => Object.keys(samples)))];
  const header = ['', ...columns.map(({ title, unit }) => (unit ? `${title} (${unit})` : title))];
  const body = rows.map((row) => [row, ...columns.map((column) => cell(column, row))]);
  return [
    `### ${name}`,
    scale === 1 ? description : `${description} **Sizes and times were scaled by ${scale}.**`,
    ...(rows.length > 0 ? [table(header, [...body, ...ratioRows(columns)], 'right')] : []),
    ...failures.map((failure) => `**Failed:** ${failure}`),
  ].join('\n\n');
}

export function settingsMarkdown({ settings }: Results): string {
  return `### Settings\n\n${table(['', 'setting'], Object.entries(settings), 'left')}`;
}
