import { groupBy } from '../../support/collections.js';
import type { Completion } from '../dialect.js';
import type { Session } from '../session.js';
import { raw, sql } from '../sql.js';
import { PINNED_FUNCTION, POSTGRES_NOW } from './postgres-syntax.js';

/** Completes the jobs that their claims still hold, and returns the others. */
export function completeFunction(s: string): string {
  return `
CREATE FUNCTION ${s}.complete(completions json, keep_history boolean)
RETURNS TABLE (lost_token text, lost_id bigint) ${PINNED_FUNCTION} AS $$
DECLARE
  clock bigint := ${POSTGRES_NOW};
  given record; claim record;
  ids bigint[]; held bigint[]; lost bigint[]; remaining bigint[];
BEGIN
  FOR given IN SELECT * FROM json_to_recordset(completions) AS each_claim (token text, job_ids text, results text) LOOP
    SELECT queue, job_ids INTO claim FROM ${s}.claims WHERE token = given.token FOR UPDATE;
    ids := string_to_array(given.job_ids, ',')::bigint[];
    held := string_to_array(claim.job_ids, ',')::bigint[];
    remaining := '{}';
    IF held IS DISTINCT FROM ids THEN remaining := ARRAY(SELECT unnest(held) EXCEPT SELECT unnest(ids)); END IF;
    lost := NULL;
    IF coalesce(cardinality(held), 0) - cardinality(remaining) < cardinality(ids) THEN
      lost := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(held));
      RETURN QUERY SELECT given.token, unnest(lost);
    END IF;

    IF cardinality(remaining) = 0 THEN
      DELETE FROM ${s}.claims WHERE token = given.token;
    ELSE
      UPDATE ${s}.claims SET job_ids = array_to_string(remaining, ','), size = cardinality(remaining) WHERE token = given.token;
    END IF;

    IF keep_history THEN
      INSERT INTO ${s}.finished (id, finished_at, queue, state, result)
      SELECT done.id, clock, claim.queue, 'completed', done.result
      FROM (SELECT unnest(ids), unnest(string_to_array(given.results, chr(10), ''))) AS done (id, result)
      WHERE lost IS NULL OR done.id <> ALL (lost);
    ELSE
      DELETE FROM ${s}.jobs WHERE id = ANY (ids) AND (lost IS NULL OR id <> ALL (lost));
      DELETE FROM ${s}.details WHERE id = ANY (ids) AND (lost IS NULL OR id <> ALL (lost));
    END IF;
  END LOOP;
END $$`;
}

export async function complete(
  schema: string,
  session: Session,
  completions: readonly Completion[],
  keepHistory: boolean,
): Promise<Set<Completion>> {
  const byClaim = groupBy(completions, ({ token }) => token);
  const encoded = [...byClaim].map(([token, group]) => ({
    token,
    job_ids: group.map(({ id }) => id).join(','),
    results: group.some(({ result }) => result !== null) ? group.map(({ result }) => result).join('\n') : null,
  }));
  const lost = await session.rows<{ lost_token: string; lost_id: number }>(
    sql`SELECT * FROM ${raw(`"${schema}".complete`)}(${JSON.stringify(encoded)}, ${String(keepHistory)})`,
  );
  return new Set(lost.map((row) => byClaim.get(row.lost_token)!.find(({ id }) => id === row.lost_id)!));
}
