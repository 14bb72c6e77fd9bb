import { decodePolicy } from '../../jobs/job-policy.js';
import type { ClaimRequest, ClaimResult } from '../dialect.js';
import type { Session } from '../session.js';
import { raw, sql } from '../sql.js';
import type { ClaimedJob } from '../stored-job.js';
import { PINNED_FUNCTION, POSTGRES_NOW } from './postgres-syntax.js';

/** Moves a queue's due jobs to `ready`, or to `intake` where a limit has yet to admit them. */
const promoteDueJobs = (s: string): string => `
      WITH due AS (
        DELETE FROM ${s}.scheduled WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM ${s}.scheduled WHERE queue = source.queue AND run_at <= clock
          ORDER BY run_at, id LIMIT 2000 FOR UPDATE SKIP LOCKED))
        RETURNING *
      ), free AS (
        INSERT INTO ${s}.ready (id, ready_at, priority, size, queue, name)
        SELECT id, run_at, priority, size, queue, name FROM due WHERE key_hash IS NULL
      )
      INSERT INTO ${s}.intake (id, queue, key_hash) SELECT id, queue, key_hash FROM due WHERE key_hash IS NOT NULL;`;

/** Reads the next candidates without locking them, so that merging several names locks no more than it takes. */
const readCandidates = (next: string): string => `
        SELECT array_agg(ctid), array_agg(size), max(ARRAY[priority, id]), sum(size) INTO candidates, sizes, reached, bytes
        FROM (${next} LIMIT wanted) AS next;`;

const ofEveryName = (s: string): string => `
          SELECT ctid, priority, id, size FROM ${s}.ready
          WHERE queue = source.queue AND (priority, id) > (start[1]::int, start[2]) ORDER BY priority, id`;

// The range on `name`, unlike an equality, leaves the planner no choice of index.
const ofHandledNames = (s: string): string => `
          SELECT head.* FROM unnest(source.names) AS handled, LATERAL (
            SELECT ctid, priority, id, size FROM ${s}.ready
            WHERE queue = source.queue AND (name, priority, id) > (handled, start[1]::int, start[2]) AND name <= handled
            ORDER BY name, priority, id LIMIT wanted
          ) AS head ORDER BY priority, id`;

/** Returns a row for each job, and after each request's jobs one row with no id that sums the request up. */
export function claimFunction(s: string): string {
  return `
CREATE FUNCTION ${s}.claim(claimant text, requests json)
RETURNS TABLE (s int, i bigint, n text, p int, d text, o text, e bigint, r bigint, a int, c int) ${PINNED_FUNCTION} AS $$
DECLARE
  clock bigint := ${POSTGRES_NOW};
  registered boolean := EXISTS (SELECT FROM ${s}.processes WHERE id = claimant);
  request record; source record;
  wanted int; budget bigint; next_due bigint; to_intake boolean;
  start bigint[]; reached bigint[]; candidates tid[]; sizes int[]; bytes bigint; exhausted boolean;
  ids bigint[]; ready_ats bigint[];
BEGIN
  FOR request IN SELECT * FROM json_to_recordset(requests) AS given ("limit" int, "maxBytes" bigint, sources json) LOOP
    wanted := request."limit"; budget := request."maxBytes"; next_due := NULL; to_intake := false;
    FOR source IN
      SELECT * FROM (
        SELECT given.*, (SELECT run_at FROM ${s}.scheduled WHERE queue = given.queue ORDER BY run_at LIMIT 1) AS due_at
        FROM json_to_recordset(request.sources) AS given (ordinal int, token text, queue text, names text[], after bigint[])
        WHERE registered AND (SELECT true FROM ${s}.pauses WHERE queue = given.queue) IS NULL OFFSET 0
      ) AS open
      WHERE due_at IS NOT NULL OR after IS NOT NULL
         OR (SELECT true FROM ${s}.ready WHERE queue = open.queue ORDER BY priority, id LIMIT 1)
    LOOP
      IF source.due_at <= clock THEN ${promoteDueJobs(s)}
        to_intake := to_intake OR FOUND;
        source.due_at := (SELECT run_at FROM ${s}.scheduled WHERE queue = source.queue ORDER BY run_at LIMIT 1);
      END IF;
      next_due := least(next_due, source.due_at);

      start := ARRAY[-2147483648, 0];
      IF source.after IS NOT NULL THEN
        PERFORM FROM ${s}.ready WHERE queue = source.queue AND priority < source.after[1]::int ORDER BY priority, id LIMIT 1;
        IF NOT FOUND THEN start := source.after; END IF;
      END IF;

      ids := NULL; ready_ats := NULL;
      LOOP
        IF source.names IS NULL THEN ${readCandidates(ofEveryName(s))}
        ELSE ${readCandidates(ofHandledNames(s))}
        END IF;
        EXIT WHEN candidates IS NULL;
        IF bytes > budget AND cardinality(candidates) > 1 THEN
          -- Too much data: read again, only as many as fit.
          bytes := 0;
          FOR k IN 1 .. cardinality(sizes) LOOP
            bytes := bytes + sizes[k]; wanted := k;
            EXIT WHEN bytes >= budget;
          END LOOP;
          CONTINUE WHEN wanted < cardinality(candidates);
        END IF;
        exhausted := cardinality(candidates) < wanted;
        WITH taken AS (
          DELETE FROM ${s}.ready WHERE ctid = ANY (ARRAY(SELECT ctid FROM ${s}.ready WHERE ctid = ANY (candidates) FOR UPDATE SKIP LOCKED))
          RETURNING id, ready_at, size
        )
        SELECT ids || array_agg(id), ready_ats || array_agg(ready_at), wanted - count(*), budget - coalesce(sum(size), 0)
        INTO ids, ready_ats, wanted, budget FROM taken;
        EXIT WHEN exhausted OR wanted = 0 OR budget <= 0;
        start := reached;
      END LOOP;
      CONTINUE WHEN ids IS NULL;

      INSERT INTO ${s}.claims (token, process_id, queue, claimed_at, size, job_ids)
      VALUES (source.token, claimant, source.queue, clock, cardinality(ids), array_to_string(ids, ','));
      RETURN QUERY
        SELECT source.ordinal, taken.id, job.name, job.priority, job.data, job.policy, job.enqueued_at, taken.ready_at, past.attempts, past.crashes
        FROM unnest(ids, ready_ats) AS taken (id, ready_at)
        CROSS JOIN LATERAL (SELECT * FROM ${s}.jobs WHERE id = taken.id OFFSET 0) AS job
        LEFT JOIN LATERAL (SELECT attempts, crashes FROM ${s}.details WHERE id = taken.id OFFSET 0) AS past ON true;
      EXIT WHEN wanted = 0 OR budget <= 0;
    END LOOP;
    i := NULL; e := clock; r := next_due; a := to_intake::int;
    RETURN NEXT;
  END LOOP;
END $$`;
}

/** Short names, because they must differ from every column that the function mentions. */
interface Row {
  /** The source's place in its request. */
  s: number;
  i: number | null;
  n: string;
  p: number;
  d: string;
  o: string | null;
  /** Enqueued at; in a summary, the clock. */
  e: number;
  /** Ready at; in a summary, the next due time. */
  r: number | null;
  /** Attempts used; in a summary, 1 if jobs went to `intake`. */
  a: number | null;
  c: number | null;
}

export async function claim(
  schema: string,
  session: Session,
  processId: string,
  requests: readonly ClaimRequest[],
): Promise<ClaimResult[]> {
  const encoded = requests.map((request) => ({
    ...request,
    sources: request.sources.map((source, ordinal) => ({
      ...source,
      ordinal,
      after: source.after && [source.after.priority, source.after.id],
    })),
  }));
  const rows = await session.rows<Row>(
    sql`SELECT * FROM ${raw(`"${schema}".claim`)}(${processId}, ${JSON.stringify(encoded)})`,
  );

  const results: ClaimResult[] = [];
  let group: Row[] = [];
  for (const row of rows) {
    if (row.i !== null) {
      group.push(row);
      continue;
    }
    const request = requests[results.length]!;
    const jobs = group.sort((a, b) => a.s - b.s || a.p - b.p || a.i! - b.i!).map((job) => toClaimedJob(job, request));
    results.push({ jobs, dueIn: row.r === null ? null : row.r - row.e, intake: row.a === 1, now: row.e });
    group = [];
  }
  return results;
}

function toClaimedJob(row: Row, { sources }: ClaimRequest): ClaimedJob {
  const { token, queue } = sources[row.s]!;
  return {
    id: row.i!,
    queue,
    name: row.n,
    priority: row.p,
    size: row.d.length,
    policy: decodePolicy(row.o),
    token,
    data: row.d,
    enqueuedAt: row.e,
    readyAt: row.r!,
    attempts: row.a ?? 0,
    crashes: row.c ?? 0,
  };
}
