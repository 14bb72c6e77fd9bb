import { STRIPES } from '../limit-store.js';
import { claimFunction } from './claim.js';
import { completeFunction } from './complete.js';
import { enqueueFunction } from './enqueue.js';

/** Compared byte by byte: fast, and the same under every locale. */
const NAME = 'text COLLATE "C" NOT NULL';
/** For tables whose rows come and go: vacuum after a fixed amount of churn, and never lock the table to shrink it. */
const CHURNING =
  'WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false)';

/** Merging equal keys is wasted where each has one live row, and a merged entry cannot be marked dead until all of it is. */
const DISTINCT_KEYS = 'WITH (deduplicate_items = off)';

export function postgresMigrations(schema: string): string[][] {
  return [firstMigration(schema)];
}

function firstMigration(schema: string): string[] {
  const s = `"${schema}"`;
  return [
    // IF NOT EXISTS would still ask for the right to create schemas.
    `DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '${schema}') THEN CREATE SCHEMA ${s}; END IF; END $$`,
    `CREATE TABLE ${s}.meta (version int NOT NULL, compatible_from int NOT NULL, installation text PRIMARY KEY)`,
    `INSERT INTO ${s}.meta VALUES (0, 0, gen_random_uuid()::text)`,
    `CREATE SEQUENCE ${s}.ids`,

    `CREATE TABLE ${s}.jobs (
      id bigint PRIMARY KEY, enqueued_at bigint NOT NULL, run_at bigint NOT NULL, batch_id bigint,
      priority int NOT NULL, size int NOT NULL, queue ${NAME}, name ${NAME}, key_tags text, policy text, data text NOT NULL)`,
    // Several times faster than the default on large payloads, where the server has it.
    `DO $$ BEGIN EXECUTE 'ALTER TABLE ${s}.jobs ALTER data SET COMPRESSION lz4'; EXCEPTION WHEN feature_not_supported OR syntax_error THEN END $$`,
    `CREATE INDEX jobs_by_batch ON ${s}.jobs (batch_id, id) WHERE batch_id IS NOT NULL`,
    `CREATE TABLE ${s}.details (
      id bigint PRIMARY KEY, run_at bigint, attempts int NOT NULL DEFAULT 0, crashes int NOT NULL DEFAULT 0,
      trials int NOT NULL DEFAULT 0, errors text, progress text)`,

    `CREATE TABLE ${s}.scheduled (
      id bigint PRIMARY KEY, run_at bigint NOT NULL, priority int NOT NULL, size int NOT NULL,
      queue ${NAME}, name ${NAME}, key_hash text COLLATE "C") ${CHURNING}`,
    `CREATE INDEX scheduled_by_time ON ${s}.scheduled (queue, run_at, id)`,
    `CREATE TABLE ${s}.intake (id bigint PRIMARY KEY, queue ${NAME}, key_hash ${NAME}) ${CHURNING}`,
    `CREATE TABLE ${s}.blocked (
      id bigint PRIMARY KEY, tier bigint NOT NULL, place bigint NOT NULL, queue ${NAME}, key_hash ${NAME}) ${CHURNING}`,
    `CREATE INDEX blocked_in_line ON ${s}.blocked (key_hash, tier, place) ${DISTINCT_KEYS}`,
    `CREATE INDEX blocked_by_queue ON ${s}.blocked (queue, id) ${DISTINCT_KEYS}`,
    `CREATE TABLE ${s}.ready (
      id bigint NOT NULL, ready_at bigint NOT NULL, priority int NOT NULL, size int NOT NULL, queue ${NAME}, name ${NAME},
      PRIMARY KEY (queue, priority, id)) ${CHURNING}`,
    `CREATE INDEX ready_by_name ON ${s}.ready (queue, name, priority, id) ${DISTINCT_KEYS}`,
    `CREATE TABLE ${s}.claims (
      token ${NAME} PRIMARY KEY, process_id ${NAME}, queue ${NAME}, claimed_at bigint NOT NULL,
      size int NOT NULL, job_ids text NOT NULL) ${CHURNING}`,
    `ALTER TABLE ${s}.claims ALTER job_ids SET STORAGE EXTERNAL`,
    `CREATE TABLE ${s}.finished (
      id bigint PRIMARY KEY, finished_at bigint NOT NULL, queue ${NAME}, state ${NAME}, error text, result text)`,
    `CREATE INDEX finished_by_time ON ${s}.finished (queue, state, finished_at, id) ${DISTINCT_KEYS}`,

    `CREATE TABLE ${s}.limits (
      key_hash ${NAME} PRIMARY KEY, max_slots int NOT NULL, newest_id bigint NOT NULL, last_place bigint NOT NULL) ${CHURNING}`,
    `CREATE TABLE ${s}.slots (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, job_id bigint NOT NULL, window_ms bigint, expires_at bigint,
      key_hash ${NAME}, lingering text COLLATE "C") ${CHURNING}`,
    `CREATE INDEX slots_by_key ON ${s}.slots (key_hash) ${DISTINCT_KEYS}`,
    `CREATE INDEX slots_by_job ON ${s}.slots (job_id)`,
    `CREATE INDEX slots_by_expiry ON ${s}.slots (expires_at) WHERE expires_at IS NOT NULL`,
    `CREATE INDEX slots_lingering ON ${s}.slots (lingering) WHERE lingering IS NOT NULL`,
    `CREATE TABLE ${s}.stripes (stripe int PRIMARY KEY)`,
    `INSERT INTO ${s}.stripes SELECT generate_series(0, ${STRIPES - 1})`,
    `CREATE TABLE ${s}.unique_keys (
      key_hash ${NAME} PRIMARY KEY, job_id bigint NOT NULL, debounced_until bigint, started int NOT NULL DEFAULT 0) ${CHURNING}`,

    `CREATE TABLE ${s}.batches (
      id bigint PRIMARY KEY, created_at bigint NOT NULL, finished_at bigint, total int NOT NULL,
      failed int NOT NULL DEFAULT 0, cancelled int NOT NULL DEFAULT 0, callbacks text NOT NULL)`,
    `CREATE INDEX batches_by_finish ON ${s}.batches (finished_at)`,
    `CREATE TABLE ${s}.batch_members (job_id bigint PRIMARY KEY, batch_id bigint NOT NULL, state ${NAME}) ${CHURNING}`,
    `CREATE INDEX batch_members_by_state ON ${s}.batch_members (batch_id, state, job_id)`,

    `CREATE TABLE ${s}.recurring (
      task_key ${NAME} PRIMARY KEY, source ${NAME}, fingerprint ${NAME}, definition text NOT NULL,
      next_at bigint, last_at bigint, declared_until bigint)`,
    `CREATE INDEX recurring_by_time ON ${s}.recurring (source, next_at)`,
    `CREATE TABLE ${s}.pauses (queue ${NAME} PRIMARY KEY)`,
    `CREATE TABLE ${s}.processes (
      id ${NAME} PRIMARY KEY, started_at bigint NOT NULL, heartbeat_at bigint NOT NULL, expires_at bigint NOT NULL,
      hostname text NOT NULL, pid int NOT NULL, listening text, declares text COLLATE "C",
      handles text NOT NULL, status text NOT NULL) ${CHURNING}`,
    `CREATE TABLE ${s}.throughput (
      minute_at bigint NOT NULL, process_id ${NAME}, queue ${NAME}, started int NOT NULL, completed int NOT NULL,
      failed int NOT NULL, wait_ms bigint NOT NULL, PRIMARY KEY (minute_at, process_id, queue))`,

    enqueueFunction(s),
    claimFunction(s),
    completeFunction(s),
  ];
}
