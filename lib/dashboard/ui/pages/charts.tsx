import type { VNode } from 'preact';
import type { View } from '../api.js';
import { Chart, COLOURS, COUNT_STEPS, DURATION_STEPS } from '../chart.js';
import { Card } from '../components.js';
import { formatCompact, formatDuration, formatNumber, plural } from '../format.js';
import { link, type Route } from '../route.js';

type Point = View<'overview'>['throughput'][number];

const RANGES = [60, 360, 1440];

export const minutesOf = ({ params }: Route): number =>
  RANGES.find((minutes) => String(minutes) === params.minutes) ?? RANGES[0]!;

export function RangePicker({ route }: { route: Route }): VNode {
  return (
    <nav class="segments" aria-label="Time range of the charts">
      {RANGES.map((minutes) => (
        <a
          href={link(route.page, { ...route.params, minutes: String(minutes) })}
          aria-current={minutes === minutesOf(route)}
        >
          {minutes / 60} h
        </a>
      ))}
    </nav>
  );
}

/** The current minute is still being counted, and would look like a fall, so it is drawn only once it has caught up. */
function countsOf(points: Point[], outcome: 'completed' | 'failed'): (number | null)[] {
  const counts = points.map((point) => point[outcome]);
  const current = counts.pop()!;
  return [...counts, current >= (counts.at(-1) ?? 0) ? current : null];
}

export function Charts({ points, minutes }: { points: Point[]; minutes: number }): VNode {
  const times = points.map(({ at }) => Date.parse(at));
  const sum = (valueOf: (point: Point) => number): number => points.reduce((total, point) => total + valueOf(point), 0);
  const started = sum((point) => point.started);
  const waited = sum((point) => point.started * (point.meanWaitMs ?? 0));
  const outcomes = `${formatNumber(sum((point) => point.completed))} completed, ${plural(
    sum((point) => point.failed),
    'failed attempt',
  )}`;
  const wait = started > 0 ? `${formatDuration(waited / started)} on average` : 'No job has started';
  return (
    <>
      <div class="pair">
        <Card title="Jobs a minute" aside={<span class="muted">{outcomes}</span>}>
          <Chart
            label={`Jobs a minute: ${outcomes}`}
            times={times}
            format={formatCompact}
            steps={COUNT_STEPS}
            series={[
              { label: 'Completed', colour: COLOURS.green, values: countsOf(points, 'completed') },
              { label: 'Failed attempts', colour: COLOURS.red, values: countsOf(points, 'failed') },
            ]}
          />
        </Card>
        <Card title="Wait before starting" aside={<span class="muted">{wait}</span>}>
          <Chart
            label={`Wait before starting: ${wait}`}
            times={times}
            format={formatDuration}
            steps={DURATION_STEPS}
            series={[
              { label: 'Mean wait', colour: COLOURS.indigo, values: points.map(({ meanWaitMs }) => meanWaitMs) },
            ]}
          />
        </Card>
      </div>
      {points.length < minutes && (
        <p class="hint">
          With this many busy queues, the charts are capped at the last {formatDuration(points.length * 60_000)}.
        </p>
      )}
    </>
  );
}
