import { sleep, until } from '../support/until.js';
import { now } from './ledger.js';
import type { Member } from './member.js';
import { TIMING } from './plan.js';
import type { Stage } from './stage.js';

export interface Fault {
  name: string;
  /** The processes that it may have cost their jobs. */
  hit: number[] | 'all';
  from: number;
  to: number;
}

interface Recipe {
  name: string;
  /** Whom it can strike. Without it, it strikes a server. */
  among?: (member: Member) => boolean;
  hit: 'target' | 'all' | 'none';
  strike(target: Member, ms: number): Promise<unknown>;
}

interface Dealing {
  count: number;
  gapMs: number;
  random: () => number;
  /** The share of the jobs that has been added. Faults wait for it, so that they span a slow machine's run too. */
  progress: () => number;
}

const isWorker = ({ role }: Member) => role === 'worker';
const isMortalWorker = (member: Member) => isWorker(member) && !member.veteran;
const anyone = () => true;

function recipesFor({ database, redis }: Stage): Recipe[] {
  const suspend = async (target: Member, ms: number) => {
    target.signal('SIGSTOP');
    await sleep(ms);
    target.signal('SIGCONT');
  };
  const disconnect =
    (how: 'refuse' | 'silence') =>
    async ({ proxies }: Member, ms: number) => {
      for (const proxy of proxies) proxy[how]();
      await sleep(ms);
      for (const proxy of proxies) proxy.heal();
    };
  const everywhere: Recipe[] = [
    { name: 'kill -9 a worker', among: isMortalWorker, hit: 'target', strike: (target) => target.end('SIGKILL') },
    {
      name: 'kill -9 a producer',
      among: (member) => !isWorker(member),
      hit: 'none',
      strike: (target) => target.end('SIGKILL'),
    },
    { name: 'SIGTERM a worker', among: isMortalWorker, hit: 'target', strike: (target) => target.end('SIGTERM') },
    // On SQLite it may hold the one write lock, and so keep every heartbeat out.
    { name: 'SIGSTOP a worker', among: isWorker, hit: database ? 'target' : 'all', strike: suspend },
    { name: 'restart Redis', hit: 'none', strike: () => redis.restart('immediate') },
  ];
  if (!database) return everywhere;
  return [
    ...everywhere,
    { name: 'restart the database', hit: 'all', strike: () => database.restart('immediate') },
    {
      name: 'cut connections',
      among: anyone,
      hit: 'target',
      strike: async ({ proxies }) => proxies.forEach((proxy) => proxy.cut()),
    },
    { name: 'refuse connections', among: isWorker, hit: 'target', strike: disconnect('refuse') },
    { name: 'silence connections', among: anyone, hit: 'target', strike: disconnect('silence') },
  ];
}

/** Deals faults from a shuffled deck, so that a short run meets every kind. They overlap. */
export async function injectFaults(
  stage: Stage,
  members: Member[],
  { count, gapMs, random, progress }: Dealing,
  faults: Fault[],
): Promise<void> {
  const pick = (length: number) => Math.floor(random() * length);
  const striking: Promise<unknown>[] = [];
  const lastOnServer = new Map<Recipe, Promise<unknown>>();
  const recipes = recipesFor(stage);
  let deck: Recipe[] = [];

  for (let dealt = 0; dealt < count; dealt++) {
    await sleep(gapMs * (0.5 + random()));
    await until(() => progress() >= dealt / count, { timeout: Infinity, interval: 100 });
    if (deck.length === 0) deck = [...recipes];
    const [recipe] = deck.splice(pick(deck.length), 1) as [Recipe];
    // Mostly past the threshold, where jobs change hands.
    const ms = TIMING.aliveThreshold * (0.5 + 1.2 * random());
    const { name, among, hit } = recipe;
    const free = () => members.filter((member) => !among || (among(member) && member.ready && !member.busy));
    await lastOnServer.get(recipe);
    await until(() => free().length > 0, { timeout: 120_000 });
    const target = free()[pick(free().length)]!;

    const fault: Fault = {
      name,
      hit: hit === 'all' ? hit : hit === 'none' ? [] : [target.number],
      from: now(),
      to: Infinity,
    };
    faults.push(fault);
    if (among) target.busy = true;
    const over = recipe.strike(target, ms).then(() => {
      fault.to = now();
      if (among) target.busy = false;
    });
    if (!among) lastOnServer.set(recipe, over);
    striking.push(over);
  }
  await Promise.all(striking);
}
