import { type ConnectionOptions, withQueue } from './connection.js';
import type { Report } from './output.js';

export function setPaused(paused: boolean, names: string[], options: ConnectionOptions): Promise<Report> {
  return withQueue(options, async (solidQueue) => {
    // Every name is checked before any queue changes.
    const queues = names.map((name) => solidQueue.queue(name));
    const known = new Map((await solidQueue.stats({ countLimit: 1 })).queues.map((queue) => [queue.name, queue]));
    const lines: string[] = [];
    for (const queue of queues) {
      await (paused ? queue.pause() : queue.resume());
      const before = known.get(queue.name);
      const change = paused
        ? `Paused ${queue.name}.`
        : before?.paused
          ? `Resumed ${queue.name}.`
          : `${queue.name} was not paused.`;
      lines.push(before ? change : `${change} It has no jobs and no workers, so check the spelling.`);
    }
    return {
      json: { queues: names.map((name) => ({ name, paused, known: known.has(name) })) },
      text: lines.join('\n'),
    };
  });
}
