import { findProblems, type Problem } from '../jobs/problems.js';
import { invalid } from '../jobs/validation.js';
import { log } from '../support/log.js';
import { given, readEnvironment } from './environment.js';
import { type CheckedOptions, type CheckedWorker, optionFields, optionsSchema } from './options-schema.js';
import { pollingConflict, resolvePolling } from './polling-settings.js';
import { readQueueFile } from './queue-file.js';
import { readRecurringFile } from './recurring-file.js';
import type { PollingSettings, RetentionSettings, Settings } from './settings.js';

const DAY = 86_400_000;

/** The options that pass, and the problems of the rest, so that one message can also name the conflicts among the first. */
function checkOptions(options: unknown): { checked: CheckedOptions; problems: Problem[] } {
  const result = optionsSchema.safeParse(options);
  if (result.success) return { checked: given(result.data), problems: [] };
  const passing = Object.entries(optionFields).map(([key, field]) => [key, field.safeParse(Object(options)[key]).data]);
  return { checked: given(Object.fromEntries(passing)), problems: findProblems(optionsSchema, options) };
}

function resolveWorkers(options: CheckedOptions, nodeEnv: string | undefined): CheckedWorker[] | 'default' | false {
  if (options.workers !== undefined || options.configFile === undefined) return options.workers ?? 'default';
  const { workers, notices } = readQueueFile(options.configFile, nodeEnv);
  for (const notice of notices) log.info('config.notice', notice);
  return workers;
}

function resolveRecurring({ recurring = {} }: CheckedOptions, nodeEnv: string | undefined): Settings['recurring'] {
  if (typeof recurring !== 'string') return recurring;
  const { tasks, notices } = readRecurringFile(recurring, nodeEnv);
  for (const notice of notices) log.info('config.notice', notice);
  return tasks;
}

function resolveRetention(periods: Partial<RetentionSettings>): RetentionSettings {
  const { completed = DAY, failed = Infinity, cancelled = Math.max(completed, DAY) } = periods;
  return { completed, failed, cancelled };
}

function findConflicts(settings: Settings, inCode: CheckedOptions): Problem[] {
  const { heartbeatInterval, aliveThreshold, polling, workers } = settings;
  const problems: Problem[] = [];
  if (aliveThreshold < 2 * heartbeatInterval) {
    const message = `got ${aliveThreshold}ms; expected at least twice heartbeatInterval (${heartbeatInterval}ms), or one late heartbeat would cost a process its jobs`;
    problems.push({ path: ['aliveThreshold'], message });
  }
  if (inCode.workers && inCode.configFile) {
    problems.push({ path: ['configFile'], message: 'got workers too; expected only one of them to list the workers' });
  }
  const checkLimits = (limits: PollingSettings, owner: PropertyKey[]): void => {
    const message = pollingConflict(limits);
    if (message) problems.push({ path: [...owner, 'adaptivePolling', 'minInterval'], message });
  };
  checkLimits(polling, []);
  if (Array.isArray(workers)) workers.forEach((worker, index) => checkLimits(worker.polling, ['workers', index]));
  return problems;
}

/**
 * Validates the options, reads the files that they name and fills in defaults.
 * Code wins over the environment, except where the environment turns workers or schedules off.
 */
export function resolveSettings(options: unknown, env: NodeJS.ProcessEnv = process.env): Settings {
  const { checked: inCode, problems } = checkOptions(options === undefined ? {} : options);
  const inEnv = readEnvironment(env);
  const merged: CheckedOptions = { ...inEnv, ...inCode };
  if (inEnv.workers === false) merged.workers = false;

  const pollingOf = (worker: CheckedWorker): PollingSettings =>
    resolvePolling([inEnv, inCode, worker], env.NODE_ENV !== 'test');
  const workers = resolveWorkers(merged, env.NODE_ENV);

  const settings: Settings = {
    dataSource: merged.dataSource,
    schema: merged.schema ?? 'solid_queue',
    migrate: merged.migrate ?? true,
    wakeUpAdapter: merged.wakeUpAdapter ?? 'automatic',
    redisUrl: merged.redisUrl,
    listenUrl: merged.listenUrl,
    polling: pollingOf({}),
    workers: Array.isArray(workers)
      ? workers.map((worker) => ({
          queues: [...new Set(worker.queues ?? ['*'])],
          concurrency: worker.concurrency,
          polling: pollingOf(worker),
          processes: worker.processes ?? 1,
        }))
      : workers,
    autoStart: merged.autoStart ?? true,
    recurring: workers === false || inEnv.recurring === false ? false : resolveRecurring(merged, env.NODE_ENV),
    defaultJobOptions: merged.defaultJobOptions ?? {},
    hooks: merged.hooks ?? {},
    heartbeatInterval: merged.heartbeatInterval ?? 5000,
    aliveThreshold: merged.aliveThreshold ?? 20_000,
    shutdownTimeout: merged.shutdownTimeout ?? 15_000,
    retention: resolveRetention({ ...inEnv.retention, ...given(inCode.retention ?? {}) }),
    maxPayloadBytes: merged.maxPayloadBytes ?? 4 * 1024 * 1024,
  };

  // A bad option has fallen back to its default, which is no ground for a conflict.
  const timingIsBad = problems.some(({ path }) => path[0] === 'heartbeatInterval' || path[0] === 'aliveThreshold');
  problems.push(...findConflicts(settings, inCode).filter(({ path }) => !timingIsBad || path[0] !== 'aliveThreshold'));
  if (problems.length > 0) throw invalid('SolidQueueModule options', problems);
  return settings;
}
