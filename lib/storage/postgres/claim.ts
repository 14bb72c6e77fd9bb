import { decodePolicy } from '../../jobs/job-policy.js';
import type { ClaimRequest, ClaimResult, ClaimSource } from '../dialect.js';
import { scalar, type Session } from '../session.js';
import { raw, sql } from '../sql.js';
import type { ClaimedJob } from '../stored-job.js';
import { PINNED_FUNCTION, POSTGRES_NOW } from './postgres-syntax.js';

/** Stands where a job has its source's place in the request. */
const SUMMARY = -1;
const ZERO = '0'.charCodeAt(0);

/** The sources that are not paused and may have work, read lazily and in order. */
const openSources = (s: string): string => `
      SELECT * FROM (
        SELECT given.*, (SELECT run_at FROM ${s}.scheduled WHERE queue = given.queue ORDER BY run_at LIMIT 1) AS due_at
        FROM jsonb_to_recordset(request -> 'sources') AS given (ordinal int, token text, queue text, names text[], after bigint[])
        WHERE (SELECT true FROM ${s}.processes WHERE id = claimant)
          AND (SELECT true FROM ${s}.pauses WHERE queue = given.queue) IS NULL OFFSET 0
      ) AS open
      WHERE alone OR due_at IS NOT NULL OR after IS NOT NULL
         OR (SELECT true FROM ${s}.ready WHERE queue = open.queue ORDER BY priority, id LIMIT 1)`;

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
          SELECT array_agg(ctid), array_agg(size), array_agg(priority), array_agg(id), sum(size), min(id), max(id)
          INTO candidates, sizes, priorities, ids, bytes, least_id, greatest_id FROM (${next} LIMIT wanted) AS next;`;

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

/** Takes the candidates that nobody has locked, and gives each one's fields. Few jobs have details to look up. */
const takeCandidates = (s: string): string => `
        WITH taken AS (
          DELETE FROM ${s}.ready WHERE ctid = ANY (ARRAY(SELECT ctid FROM ${s}.ready WHERE ctid = ANY (candidates) FOR UPDATE SKIP LOCKED))
          RETURNING id, ready_at, size
        )
        SELECT held || array_agg(id), wanted - count(*), budget - coalesce(sum(size), 0), string_agg((
          SELECT concat_ws(E'\\t', source.ordinal, id, priority, enqueued_at, ready_at, name, coalesce(policy, ''), data, coalesce(
            CASE WHEN (SELECT true FROM ${s}.details WHERE id BETWEEN least_id AND greatest_id LIMIT 1)
            THEN (SELECT concat_ws(E'\\t', attempts, crashes) FROM ${s}.details WHERE id = taken.id) END, E'0\\t0'))
          FROM ${s}.jobs WHERE id = taken.id), E'\\t')
        INTO held, wanted, budget, fields FROM taken;`;

/**
 * Answers with the fields of each job, and after each request's jobs those of a summary, each ended by a tab.
 * Names and JSON hold no tab, and one text costs both sides far less than a row for each job.
 */
export function claimFunction(s: string): string {
  return `
CREATE FUNCTION ${s}.claim(claimant text, requests jsonb) RETURNS text ${PINNED_FUNCTION} AS $$
DECLARE
  clock bigint := ${POSTGRES_NOW};
  answer text[]; fields text;
  request jsonb; source record; alone boolean; wanted int; budget bigint; next_due bigint; to_intake boolean;
  start bigint[]; held bigint[]; exhausted boolean;
  candidates tid[]; sizes int[]; priorities int[]; ids bigint[]; bytes bigint; least_id bigint; greatest_id bigint;
BEGIN
  FOR r IN 0 .. jsonb_array_length(requests) - 1 LOOP
    request := requests -> r; alone := jsonb_array_length(request -> 'sources') = 1;
    wanted := request -> 'limit'; budget := request -> 'maxBytes'; next_due := NULL; to_intake := false;
    FOR source IN ${openSources(s)}
    LOOP
      IF source.due_at <= clock THEN ${promoteDueJobs(s)}
        to_intake := to_intake OR FOUND;
        source.due_at := (SELECT run_at FROM ${s}.scheduled WHERE queue = source.queue ORDER BY run_at LIMIT 1);
      END IF;
      next_due := least(next_due, source.due_at);

      start := '{-2147483648, 0}';
      IF source.after IS NOT NULL THEN
        PERFORM FROM ${s}.ready WHERE queue = source.queue AND priority < source.after[1]::int ORDER BY priority, id LIMIT 1;
        IF NOT FOUND THEN start := source.after; END IF;
      END IF;

      held := NULL;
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
        exhausted := cardinality(candidates) < wanted; ${takeCandidates(s)}
        answer := array_append(answer, fields);
        EXIT WHEN exhausted OR wanted = 0 OR budget <= 0;
        start := ARRAY[priorities[cardinality(ids)], ids[cardinality(ids)]];
      END LOOP;
      CONTINUE WHEN held IS NULL;

      INSERT INTO ${s}.claims (token, process_id, queue, claimed_at, size, job_ids)
      VALUES (source.token, claimant, source.queue, clock, cardinality(held), array_to_string(held, ','));
      EXIT WHEN wanted = 0 OR budget <= 0;
    END LOOP;
    answer := array_append(answer, concat_ws(E'\\t', ${SUMMARY}, clock, to_intake::int, concat(next_due - clock)));
  END LOOP;
  RETURN array_to_string(array_append(answer, ''), E'\\t');
END $$`;
}

export async function claim(
  schema: string,
  session: Session,
  processId: string,
  requests: readonly ClaimRequest[],
): Promise<ClaimResult[]> {
  const encoded = requests.map(({ limit, maxBytes, sources }) => ({
    limit,
    maxBytes,
    sources: sources.map(({ token, queue, names, after }, ordinal) => ({
      ordinal,
      token,
      queue,
      names,
      after: after && [after.priority, after.id],
    })),
  }));
  const answer = await scalar<string>(
    session,
    sql`${raw(`"${schema}".claim`)}(${processId}, ${JSON.stringify(encoded)})`,
  );

  const results: ClaimResult[] = [];
  let bySource: ClaimedJob[][] = [];
  for (const fields = new Fields(answer); !fields.done;) {
    const ordinal = fields.number();
    if (ordinal !== SUMMARY) {
      (bySource[ordinal] ??= []).push(readJob(fields, requests[results.length]!.sources[ordinal]!));
      continue;
    }
    const jobs = bySource.flatMap((ofSource) => ofSource.sort((a, b) => a.priority - b.priority || a.id - b.id));
    const [now, intake, dueIn] = [fields.number(), fields.number() === 1, fields.text()];
    results.push({ jobs, now, intake, dueIn: dueIn ? Number(dueIn) : null });
    bySource = [];
  }
  return results;
}

function readJob(fields: Fields, { token, queue }: ClaimSource): ClaimedJob {
  const job = {
    id: fields.number(),
    priority: fields.number(),
    enqueuedAt: fields.number(),
    readyAt: fields.number(),
    name: fields.text(),
    policy: decodePolicy(fields.text() || null),
    data: fields.text(),
    attempts: fields.number(),
    crashes: fields.number(),
    size: 0,
    queue,
    token,
  };
  job.size = job.data.length;
  return job;
}

/** Reads tab-separated fields in place: splitting would make ten short-lived strings for each job. */
class Fields {
  private at = 0;

  constructor(private readonly source: string) {}

  get done(): boolean {
    return this.at >= this.source.length;
  }

  text(): string {
    const start = this.at;
    this.at = this.source.indexOf('\t', start) + 1;
    return this.source.slice(start, this.at - 1);
  }

  number(): number {
    const negative = this.source[this.at] === '-';
    if (negative) this.at++;
    let value = 0;
    for (let code; (code = this.source.charCodeAt(this.at++)) >= ZERO;) value = value * 10 + code - ZERO;
    return negative ? -value : value;
  }
}
