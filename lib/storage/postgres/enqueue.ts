import type { Notice } from '../notifications.js';
import { scalar, type Session } from '../session.js';
import { raw, sql } from '../sql.js';
import type { NewJob } from '../stored-job.js';
import { POSTGRES_NOW } from './postgres-syntax.js';

const lines = (column: string): string => `unnest(string_to_array(${column}, chr(10), ''))`;

const storeJobs = (s: string): string => `
    INSERT INTO ${s}.jobs (id, enqueued_at, run_at, priority, size, queue, name, policy, data)
    SELECT id, clock, coalesce(run_at::bigint, clock + delay::bigint, clock), coalesce(priority::int, 0),
           coalesce(octet_length(data), 0), coalesce(queue, queues), coalesce(name, names), policy, coalesce(data, '')
    FROM (
      SELECT unnest(ids) AS id, ${lines('queues')} AS queue, ${lines('names')} AS name, ${lines('priorities')} AS priority,
             ${lines('payloads')} AS data, ${lines('policies')} AS policy, ${lines('delays')} AS delay, ${lines('run_ats')} AS run_at
    ) AS line
    RETURNING id, run_at, priority, size, queue, name`;

const makeReady = (s: string): string => `
    INSERT INTO ${s}.ready (id, ready_at, priority, size, queue, name)
    SELECT id, clock, priority, size, queue, name FROM stored WHERE run_at <= clock`;

/**
 * Each column arrives as one text with a line a job. JSON and names hold no line break, so nothing needs escaping.
 * A column that no job sets is null, and a queue or name that all jobs share is given once.
 */
export function enqueueFunction(s: string): string {
  return `
CREATE FUNCTION ${s}.enqueue(
  amount int, queues text, names text, priorities text, payloads text, policies text, delays text, run_ats text,
  channel text, notice text
) RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  clock bigint := ${POSTGRES_NOW};
  ids bigint[];
BEGIN
  FOR k IN 1 .. amount LOOP ids[k] := nextval('${s}.ids'); END LOOP;
  IF delays IS NULL AND run_ats IS NULL THEN
    WITH stored AS (${storeJobs(s)}) ${makeReady(s)};
  ELSE
    WITH stored AS (${storeJobs(s)}), due AS (${makeReady(s)})
    INSERT INTO ${s}.scheduled (id, run_at, priority, size, queue, name) SELECT * FROM stored WHERE run_at > clock;
  END IF;
  IF channel IS NOT NULL THEN PERFORM pg_notify(channel, notice); END IF;
  RETURN array_to_string(ids, ',');
END $$`;
}

export async function enqueue(
  schema: string,
  session: Session,
  jobs: readonly NewJob[],
  notice: Notice | undefined,
): Promise<number[]> {
  const column = (valueOf: (job: NewJob) => string | number | null): string | null =>
    jobs.some((job) => valueOf(job) !== null) ? jobs.map(valueOf).join('\n') : null;
  const shared = (field: 'queue' | 'name'): string | null =>
    jobs.every((job) => job[field] === jobs[0]![field]) ? jobs[0]![field] : column((job) => job[field]);
  const ids = await scalar<string>(
    session,
    sql`${raw(`"${schema}".enqueue`)}(${jobs.length}, ${shared('queue')}, ${shared('name')}, ${column((job) => job.priority || null)},
      ${column((job) => job.data)}, ${column((job) => job.policyText)}, ${column((job) => job.delay || null)}, ${column((job) => job.runAt)},
      ${notice?.channel ?? null}, ${notice?.payload ?? null})`,
  );
  return ids.split(',').map(Number);
}
