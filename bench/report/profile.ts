import { readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';

/** The functions in a CPU profile that took the most time themselves. */
export function hottestFunctions(file: string): string {
  const { nodes, samples = [], timeDeltas = [] } = JSON.parse(readFileSync(file, 'utf8')) as Profiler.Profile;
  const names = new Map(
    nodes.map(({ id, callFrame: { functionName, url } }) => [
      id,
      `${functionName || '(anonymous)'} ${url.replace(/^.*\/(node_modules|run-\w+)\//, '')}`,
    ]),
  );
  const ms = new Map<string, number>();
  samples.forEach((id, index) => {
    const name = names.get(id)!;
    ms.set(name, (ms.get(name) ?? 0) + timeDeltas[index]! / 1000);
  });
  const lines = [...ms]
    .sort(([, a], [, b]) => b - a)
    .slice(0, 30)
    .map(([name, time]) => `${time.toFixed(0).padStart(7)} ms  ${name}`);
  return [file, ...lines].join('\n');
}
