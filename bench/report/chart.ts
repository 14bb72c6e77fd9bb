import { BULLMQ_REDIS, SIDE_BY_SIDE, US } from '../contenders/contenders.js';
import { format } from '../support/numbers.js';
import { medianOf, type Column, type Results } from './results.js';

const MARGIN = 24;
const PANEL_WIDTH = 420;
const LABEL_WIDTH = 138;
const LONGEST_BAR = 196;
const ROW_HEIGHT = 22;
const PANEL_HEIGHT = 68 + SIDE_BY_SIDE.length * ROW_HEIGHT;

// The chart paints its own background, so it stays legible where the page's theme is not the system's.
const STYLE = `
  svg { --paper: #ffffff; --edge: #d1d9e0; --ink: #1f2328; --soft: #59636e; --ours: #d6204b; --peer: #9aa4af; }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --edge: #3d444d; --ink: #f0f6fc; --soft: #9198a1; --ours: #ff5c7f; --peer: #656c76; }
  }
  text { font: 12px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif; fill: var(--soft); }
  .title { font-size: 14px; }
  .title, text.ours { font-weight: 600; fill: var(--ink); }
  rect { fill: var(--peer); }
  rect.ours { fill: var(--ours); }
  rect.redis { fill-opacity: 0.3; stroke: var(--peer); }
  rect.paper { fill: var(--paper); stroke: var(--edge); }
`;

const BAR_CLASS = { [US.label]: 'ours', [BULLMQ_REDIS.label]: 'redis' };

function escapeXml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function panel(column: Column, index: number): string {
  const rows = SIDE_BY_SIDE.filter(({ label }) => column.samples[label]).map(({ label }) => ({
    label,
    value: medianOf(column, label)!,
  }));
  const longest = Math.max(...rows.map(({ value }) => value));
  const bars = rows.map(({ label, value }, row) => {
    const y = 42 + row * ROW_HEIGHT;
    const width = Math.max(1, Math.round((value / longest) * LONGEST_BAR));
    const kind = `class="${BAR_CLASS[label] ?? 'peer'}"`;
    return [
      `<text ${kind} y="${y + 12}">${escapeXml(label)}</text>`,
      `<rect ${kind} x="${LABEL_WIDTH}" y="${y}" width="${width}" height="15" rx="2"/>`,
      `<text ${kind} x="${LABEL_WIDTH + width + 6}" y="${y + 12}">${format(value)}</text>`,
    ].join('');
  });
  return [
    `<g transform="translate(${MARGIN + (index % 2) * PANEL_WIDTH} ${MARGIN + Math.floor(index / 2) * PANEL_HEIGHT})">`,
    `<text class="title" y="12">${escapeXml(column.chart!)}</text>`,
    `<text y="30">${escapeXml(column.unit)}, ${column.better} is better</text>`,
    ...bars,
    '</g>',
  ].join('\n');
}

export function chartSvg({ scenarios, settings }: Results): string {
  const columns = scenarios.flatMap((scenario) => scenario.columns).filter(({ chart }) => chart);
  const caveat = scenarios.some(({ scale, columns }) => scale !== 1 && columns.some(({ chart }) => chart))
    ? ' Not at the stated sizes: run with --scale.'
    : '';
  const width = 2 * PANEL_WIDTH + MARGIN;
  const height = Math.ceil(columns.length / 2) * PANEL_HEIGHT + 2 * MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    `<title>${US.label} beside other Node.js job queues</title>`,
    `<style>${STYLE}</style>`,
    `<rect class="paper" x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="8"/>`,
    ...columns.map(panel),
    `<text x="${MARGIN}" y="${height - 18}">Medians, on PostgreSQL unless said. ${escapeXml(settings.Machine ?? '')}.${caveat}</text>`,
    '</svg>\n',
  ].join('\n');
}
