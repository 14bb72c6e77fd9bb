import { Supervisor } from './supervisor.js';

export interface WorkOptions {
  module: string;
  export?: string;
  processes?: number;
  /** Set by a supervisor. This child runs the workers whose `processes` are more than this. */
  child?: number;
}

export async function work(options: WorkOptions): Promise<void> {
  if (options.processes !== undefined) return supervise(options, Array<number>(options.processes).fill(0));
  const { WorkerApp } = await import('./worker-app.js');
  const app = new WorkerApp();
  await app.boot(options);
  if (options.child !== undefined || app.processes === 1) return app.run(options.child ?? 0);
  // Only the app knows which queue.yml it reads, so it had to boot to say.
  await app.close();
  await supervise(options, [...Array(app.processes).keys()]);
}

async function supervise({ module, export: name }: WorkOptions, indexes: number[]): Promise<never> {
  const args = ['work', `--module=${module}`, ...(name === undefined ? [] : [`--export=${name}`])];
  await new Supervisor(indexes.map((index) => [...args, `--child=${index}`])).run();
  process.exit(0);
}
