import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';

/** Each is legible on both the light and the dark background. */
export const COLOURS = { green: '#1f9d63', red: '#e5484d', indigo: '#6571e8', axis: '#7d8698', grid: '#7d869826' };

interface Props {
  /** Says what it shows, for those who cannot see it. */
  label: string;
  /** In milliseconds since 1970. */
  times: number[];
  series: { label: string; colour: string; values: (number | null)[] }[];
  format: (value: number) => string;
  /** The distances that the values' axis may have between its marks. */
  steps: number[];
  height?: number;
}

export const COUNT_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((power) => [power, 2 * power, 5 * power]);
export const DURATION_STEPS = [
  ...COUNT_STEPS.slice(0, 14),
  ...[0.5, 1, 2, 5, 10, 30, 60, 120, 360, 720, 1440, 7200, 43_200, 525_600].map((minutes) => minutes * 60_000),
];

const clock = (time: number, seconds: boolean): string =>
  new Date(time).toLocaleTimeString(undefined, { timeStyle: seconds ? 'medium' : 'short', hourCycle: 'h23' });

export function Chart({ label, times, series, format, steps, height = 180 }: Props): VNode {
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);

  useEffect(() => {
    const target = element.current!;
    const axis = { stroke: COLOURS.axis, font: '11px Inter, system-ui, sans-serif', ticks: { show: false } };
    const options: uPlot.Options = {
      width: target.clientWidth,
      height,
      ms: 1,
      padding: [10, 20, 0, 0],
      cursor: { y: false, drag: { x: false, y: false } },
      scales: { y: { range: (_, __, max) => [0, Math.max(2, (max ?? 0) * 1.1)] } },
      axes: [
        {
          ...axis,
          size: 28,
          space: 80,
          grid: { show: false },
          values: (_, marks, __, ___, step) => marks.map((mark) => clock(mark, step < 60_000)),
        },
        {
          ...axis,
          size: 56,
          incrs: steps,
          grid: { stroke: COLOURS.grid, width: 1 },
          values: (_, marks) => marks.map(format),
        },
      ],
      series: [
        { label: 'Time', value: (_, time) => (time === null ? '' : clock(time, true)) },
        ...series.map(({ label, colour }): uPlot.Series => ({
          label,
          stroke: colour,
          fill: `${colour}1f`,
          width: 2,
          points: { show: false, size: 5, fill: colour, filter: isolatedPoints },
          value: (_, value) => (value === null ? '' : format(value)),
        })),
      ],
    };
    const chart = (plot.current = new uPlot(options, undefined, target));
    const observer = new ResizeObserver(() => chart.setSize({ width: target.clientWidth, height }));
    observer.observe(target);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, []);

  useEffect(() => plot.current!.setData([times, ...series.map(({ values }) => values)]));

  return <div class="chart" role="img" aria-label={label} ref={element} />;
}

/** A value between two gaps is on no line, so it gets a dot. */
function isolatedPoints(chart: uPlot, series: number): number[] {
  const values = [...chart.data[series]!];
  const isGap = (index: number): boolean => (values[index] ?? null) === null;
  return [...values.keys()].filter((index) => !isGap(index) && isGap(index - 1) && isGap(index + 1));
}
