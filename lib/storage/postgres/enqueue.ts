import type { Notice } from '../notifications.js';
import { scalar, type Session } from '../session.js';
import { raw, sql } from '../sql.js';
import type { NewJob } from '../stored-job.js';
import { POSTGRES_NOW } from './postgres-syntax.js';

/** Each column arrives as one text with a line a job. JSON and names hold no line break, so nothing needs escaping. */
export function enqueueFunction(s: string): string {
  return `
CREATE FUNCTION ${s}.enqueue(
  queues text, names text, priorities text, payloads text, policies text, delays text, run_ats text, channel text, notice text
) RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  clock bigint := ${POSTGRES_NOW};
  ids text;
BEGIN
  WITH given AS MATERIALIZED (
    SELECT nextval('${s}.ids') AS id, queue, name, coalesce(priority::int, 0) AS priority, coalesce(data, '') AS data, policy,
           coalesce(run_at::bigint, clock + delay::bigint, clock) AS run_at
    FROM unnest(
      string_to_array(queues, chr(10)), string_to_array(names, chr(10)), string_to_array(priorities, chr(10), ''),
      string_to_array(payloads, chr(10)), string_to_array(policies, chr(10), ''),
      string_to_array(delays, chr(10), ''), string_to_array(run_ats, chr(10), '')
    ) AS line (queue, name, priority, data, policy, delay, run_at)
  ), stored AS (
    INSERT INTO ${s}.jobs (id, enqueued_at, run_at, priority, size, queue, name, policy, data)
    SELECT id, clock, run_at, priority, octet_length(data), queue, name, policy, data FROM given
  ), due AS (
    INSERT INTO ${s}.ready (id, ready_at, priority, size, queue, name)
    SELECT id, clock, priority, octet_length(data), queue, name FROM given WHERE run_at <= clock
  ), later AS (
    INSERT INTO ${s}.scheduled (id, run_at, priority, size, queue, name)
    SELECT id, run_at, priority, octet_length(data), queue, name FROM given WHERE run_at > clock
  )
  SELECT string_agg(id::text, ',') INTO ids FROM given;
  IF channel IS NOT NULL THEN PERFORM pg_notify(channel, notice); END IF;
  RETURN ids;
END $$`;
}

export async function enqueue(
  schema: string,
  session: Session,
  jobs: readonly NewJob[],
  notice: Notice | undefined,
): Promise<number[]> {
  // A column that no job sets is left out, and `unnest` fills it with nulls.
  const lines = (valueOf: (job: NewJob) => string | number | null): string | null =>
    jobs.some((job) => valueOf(job) !== null) ? jobs.map(valueOf).join('\n') : null;
  const ids = await scalar<string>(
    session,
    sql`${raw(`"${schema}".enqueue`)}(${lines((job) => job.queue)}, ${lines((job) => job.name)}, ${lines((job) => job.priority || null)},
      ${lines((job) => job.data)}, ${lines((job) => job.policyText)}, ${lines((job) => job.delay || null)}, ${lines((job) => job.runAt)},
      ${notice?.channel ?? null}, ${notice?.payload ?? null})`,
  );
  return ids.split(',').map(Number);
}
