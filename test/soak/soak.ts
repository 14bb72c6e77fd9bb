import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../../lib/support/collections.js';
import { sleep, until } from '../support/until.js';
import { Audit } from './checks.js';
import { injectFaults, type Fault } from './faults.js';
import { History } from './history.js';
import { now } from './ledger.js';
import { Member } from './member.js';
import { seeded } from './plan.js';
import { Stage, type DatabaseKind } from './stage.js';

export interface SoakOptions {
  database: DatabaseKind;
  jobs: number;
  faults: number;
  seed: number;
  /** The jobs and the faults are spread over this long. */
  seconds: number;
  /** How much longer adding may take, and then draining. */
  patience: number;
}

interface Load {
  added: number;
  overdue: boolean;
}

const MOST_ROUNDS = 300;
const ROUNDS_AHEAD = 5;
const SMALLEST_ROUND = 200;

export type Report = Awaited<ReturnType<typeof soak>>;

export async function soak(options: SoakOptions, say: (progress: string) => void) {
  const stage = await Stage.start(options.database);
  const workers = [true, false, false].map((veteran) => new Member(stage, 'worker', veteran));
  const producers = [new Member(stage, 'producer'), new Member(stage, 'producer')];
  const members = [...workers, ...producers];
  const faults: Fault[] = [];
  try {
    await Promise.all(members.map((member) => member.start()));
    await until(() => members.every(({ ready }) => ready), { timeout: 120_000 });
    const startedAt = now();
    const load: Load = { added: 0, overdue: false };
    const dealing = injectFaults(
      stage,
      members,
      {
        count: options.faults,
        gapMs: (options.seconds * 1000) / (options.faults + 1),
        random: seeded(options.seed),
        progress: () => (load.overdue ? 1 : load.added / options.jobs),
      },
      faults,
    );
    await produce(stage, producers, options, load, dealing, () =>
      say(`${Math.round((now() - startedAt) / 1000)} s: ${load.added} jobs added, ${faults.length} faults`),
    );
    // What is left after this is reported as stuck.
    const drained = async () => (await stage.leftovers()).length === 0;
    await until(drained, { timeout: options.patience * 1000, interval: 500 }).catch(() => undefined);
    const seconds = Math.round((now() - startedAt) / 1000);
    await Promise.all(members.map((member) => member.retire()));

    const audit = new Audit(new History(stage.ledger, faults), await stage.remains());
    for (const number of members.flatMap(({ crashed }) => crashed))
      audit.broken('no process crashes', `see ${number}.log`);
    const { acknowledged } = audit.figures;
    if (acknowledged < options.jobs) audit.broken('the jobs are added in time', `${acknowledged} of ${options.jobs}`);
    const passed = Object.keys(audit.violations).length === 0;
    if (passed) await rm(stage.ledger, { recursive: true });
    else await writeFile(join(stage.ledger, 'faults.json'), JSON.stringify(faults, null, 1));
    return {
      passed,
      seconds,
      ...audit.figures,
      repeatsByFault: audit.repeatsByFault,
      faults: Object.fromEntries([...groupBy(faults, ({ name }) => name)].map(([name, { length }]) => [name, length])),
      memoryByQuarter: audit.memory,
      violations: Object.entries(audit.violations).map(([guarantee, cases]) => ({
        guarantee,
        cases: cases.length,
        examples: cases.slice(0, 3),
      })),
      ledger: passed ? undefined : stage.ledger,
    };
  } finally {
    await Promise.all(members.map((member) => member.retire()));
    await stage.dispose();
  }
}

/** Adds jobs at a steady rate until there are enough and the faults are over. */
async function produce(
  stage: Stage,
  producers: Member[],
  { jobs, seconds, patience }: SoakOptions,
  load: Load,
  faults: Promise<void>,
  report: () => void,
) {
  const startedAt = now();
  const size = Math.max(SMALLEST_ROUND, Math.round(jobs / MOST_ROUNDS));
  let faulting = true;
  const keepAdding = async (producer: Member) => {
    while ((load.added < jobs || faulting) && !load.overdue) {
      const isDue = producer.ready && load.added <= (jobs * (now() - startedAt)) / 1000 / seconds;
      // A backlog would be run after the last fault, and prove nothing.
      const stored =
        isDue && !(await stage.hasBacklog(ROUNDS_AHEAD * size)) && producer.ready ? await producer.produce(size) : 0;
      load.added += stored;
      if (stored < size / 2) await sleep(100);
    }
  };
  const reports = setInterval(report, 10_000);
  const deadline = setTimeout(
    () => {
      load.overdue = true;
      for (const producer of producers) void producer.end('SIGKILL');
    },
    (seconds + patience) * 1000,
  );
  try {
    await Promise.all([faults.finally(() => (faulting = false)), ...producers.map(keepAdding)]);
  } finally {
    load.overdue = true;
    clearInterval(reports);
    clearTimeout(deadline);
  }
}
