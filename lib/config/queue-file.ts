import { z } from 'zod';
import { closestName } from '../jobs/problems.js';
import { adaptiveFields, type CheckedWorker, workerFields } from './options-schema.js';
import { pollingConflict, resolvePolling } from './polling-settings.js';
import { numeric, toBoolean, toNumber } from './text-values.js';
import { isMapping, withoutBlanks, YamlFile } from './yaml-file.js';

interface QueueFile {
  workers: CheckedWorker[] | 'default' | false;
  /** What was ignored or assumed, for the log. */
  notices: string[];
}

/** A bare number is seconds, as in Solid Queue. */
function seconds(schema: z.ZodType<number>): z.ZodType<number> {
  return z.preprocess((value) => (typeof toNumber(value) === 'number' ? `${String(toNumber(value))}s` : value), schema);
}

function toQueueList(value: unknown): unknown {
  const names: unknown = typeof value === 'string' ? value.split(',').map((name) => name.trim()) : value;
  return [names].flat().map((name) => (typeof name === 'number' ? String(name) : name));
}

const tuningSchema = z
  .strictObject({
    min_interval: seconds(adaptiveFields.minInterval),
    max_interval: seconds(adaptiveFields.maxInterval),
    backoff_factor: numeric(adaptiveFields.backoffFactor),
    speedup_factor: numeric(adaptiveFields.speedupFactor),
    window_size: numeric(adaptiveFields.windowSize),
  })
  .partial();

const workerSchema = z
  .strictObject({
    queues: z.preprocess(toQueueList, workerFields.queues),
    threads: numeric(workerFields.concurrency),
    processes: numeric(workerFields.processes),
    polling_interval: seconds(workerFields.pollingInterval),
    adaptive_polling: z.preprocess((value) => withoutBlanks(toBoolean(value)), z.union([z.boolean(), tuningSchema])),
  })
  .partial()
  .transform(({ adaptive_polling: tuning, ...worker }, context): CheckedWorker => {
    const checked = {
      queues: worker.queues,
      concurrency: worker.threads,
      processes: worker.processes,
      pollingInterval: worker.polling_interval,
      adaptivePolling:
        typeof tuning === 'object'
          ? {
              minInterval: tuning.min_interval,
              maxInterval: tuning.max_interval,
              backoffFactor: tuning.backoff_factor,
              speedupFactor: tuning.speedup_factor,
              windowSize: tuning.window_size,
            }
          : tuning,
    };
    if (pollingConflict(resolvePolling([checked], true))) {
      const path = ['adaptive_polling', 'min_interval'];
      context.issues.push({ code: 'custom', path, message: 'at most max_interval', input: tuning });
    }
    return checked;
  });

/** Solid Queue runs these as processes of their own. Here every worker process does their work. */
const IGNORED_KEYS = ['dispatchers', 'scheduler'] as const;
const SECTION_KEYS: string[] = ['workers', ...IGNORED_KEYS];

const sectionSchema = z.preprocess(
  (section) => withoutBlanks(section ?? {}),
  z
    .strictObject({
      workers: z.array(z.preprocess(withoutBlanks, workerSchema), "a list, each worker starting with '- '").max(1000),
      dispatchers: z.unknown(),
      scheduler: z.unknown(),
    })
    .partial(),
);

type Section = z.output<typeof sectionSchema>;

/** Checks every section, so that a slip in production's shows in development. Keys outside any section go under ''. */
function readSections(file: YamlFile, wanted: string | undefined): Map<string, Section | undefined> {
  const sections = new Map<string, Section | undefined>();
  const loose: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(file.root)) {
    if (SECTION_KEYS.includes(key)) loose[key] = value;
    else if (key !== wanted && file.isAnchored(key) && !(isMapping(value) && 'workers' in value)) continue;
    else if (key === wanted || ((value === null || isMapping(value)) && !closestName(key, SECTION_KEYS))) {
      sections.set(key, file.check(sectionSchema, value, [key]));
    } else loose[key] = value;
  }
  if (Object.keys(loose).length > 0 || sections.size === 0) sections.set('', file.check(sectionSchema, loose, []));
  file.throwIfFaulty();
  return sections;
}

/** Reads the workers for `nodeEnv` from a `queue.yml`. Throws an `InvalidOptionsError` that names each bad line. */
export function readQueueFile(path: string, nodeEnv: string | undefined): QueueFile {
  const environment = nodeEnv?.trim() || 'development';
  const file = new YamlFile(path);
  const own = file.sectionFor(environment);
  const fallback = file.sectionFor('default');
  const sections = readSections(file, own ?? fallback);

  const name = own ?? (sections.has('') ? '' : fallback);
  if (name === undefined) {
    const found = [...sections.keys()].join(', ');
    const message = `no section for NODE_ENV '${environment}', only ${found}; add '${environment}:' or 'default:', or set NODE_ENV`;
    file.report({ path: [], message });
    file.throwIfFaulty();
  }

  const section = sections.get(name!)!;
  const { workers } = section;
  const ignored = IGNORED_KEYS.filter((key) => key in section);
  const notices = [
    name && name !== own && `has no section for '${environment}', so '${name}' is used`,
    ignored.length > 0 &&
      `sets ${ignored.join(' and ')}, ignored here: worker processes dispatch and schedule by themselves`,
    !workers && `lists no workers for '${environment}', so each processor's queue gets one`,
    workers?.length === 0 && `has an empty list of workers for '${environment}', so this process only enqueues`,
  ];
  return {
    workers: workers?.length === 0 ? false : (workers ?? 'default'),
    notices: notices.filter(Boolean).map((notice) => `${path} ${notice}`),
  };
}
