import { STRIPES } from '../limit-store.js';

const TEXT = 'text NOT NULL';
const INT = 'integer NOT NULL';

const create = (name: string, columns: string): string => `CREATE TABLE solid_queue_${name} (${columns})`;
/** For narrow tables whose key is not one integer. */
const createKeyed = (name: string, columns: string): string => `${create(name, columns)} WITHOUT ROWID`;
const index = (name: string, on: string): string => `CREATE INDEX solid_queue_${name} ON solid_queue_${on}`;

export function sqliteMigrations(): string[][] {
  return [firstMigration()];
}

function firstMigration(): string[] {
  return [
    create('meta', `version ${INT}, compatible_from ${INT}, installation ${TEXT}`),
    'INSERT INTO solid_queue_meta VALUES (0, 0, lower(hex(randomblob(16))))',
    create('ids', `last_id ${INT}`),
    'INSERT INTO solid_queue_ids VALUES (0)',

    create(
      'jobs',
      `id integer PRIMARY KEY, enqueued_at ${INT}, run_at ${INT}, batch_id integer, priority ${INT}, size ${INT},
      queue ${TEXT}, name ${TEXT}, key_tags text, policy text, data ${TEXT}`,
    ),
    index('jobs_by_batch', 'jobs (batch_id) WHERE batch_id IS NOT NULL'),
    create(
      'details',
      `id integer PRIMARY KEY, run_at integer, attempts ${INT} DEFAULT 0, crashes ${INT} DEFAULT 0,
      trials ${INT} DEFAULT 0, errors text, progress text`,
    ),

    create(
      'scheduled',
      `id integer PRIMARY KEY, run_at ${INT}, priority ${INT}, size ${INT}, queue ${TEXT}, name ${TEXT}, key_hash text`,
    ),
    index('scheduled_by_time', 'scheduled (queue, run_at)'),
    create('intake', `id integer PRIMARY KEY, queue ${TEXT}, key_hash ${TEXT}`),
    create('blocked', `id integer PRIMARY KEY, tier ${INT}, place ${INT}, queue ${TEXT}, key_hash ${TEXT}`),
    index('blocked_in_line', 'blocked (key_hash, tier, place)'),
    index('blocked_by_queue', 'blocked (queue)'),
    createKeyed(
      'ready',
      `id ${INT}, ready_at ${INT}, priority ${INT}, size ${INT}, queue ${TEXT}, name ${TEXT},
      PRIMARY KEY (queue, priority, id)`,
    ),
    index('ready_by_name', 'ready (queue, name, priority, id)'),
    create(
      'claims',
      `token ${TEXT} PRIMARY KEY, process_id ${TEXT}, queue ${TEXT}, claimed_at ${INT}, size ${INT}, job_ids ${TEXT}`,
    ),
    create(
      'finished',
      `id integer PRIMARY KEY, finished_at ${INT}, queue ${TEXT}, state ${TEXT}, error text, result text`,
    ),
    index('finished_by_time', 'finished (queue, state, finished_at)'),

    createKeyed('limits', `key_hash ${TEXT} PRIMARY KEY, max_slots ${INT}, newest_id ${INT}, last_place ${INT}`),
    // AUTOINCREMENT, because a slot is freed by an id read earlier, which must not have passed to another.
    create(
      'slots',
      `id integer PRIMARY KEY AUTOINCREMENT, job_id ${INT}, window_ms integer, expires_at integer,
      key_hash ${TEXT}, lingering text`,
    ),
    index('slots_by_key', 'slots (key_hash)'),
    index('slots_by_job', 'slots (job_id)'),
    index('slots_by_expiry', 'slots (expires_at) WHERE expires_at IS NOT NULL'),
    index('slots_lingering', 'slots (lingering) WHERE lingering IS NOT NULL'),
    create('stripes', 'stripe integer PRIMARY KEY'),
    `WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up LIMIT ${STRIPES}) INSERT INTO solid_queue_stripes SELECT n FROM up`,
    createKeyed(
      'unique_keys',
      `key_hash ${TEXT} PRIMARY KEY, job_id ${INT}, debounced_until integer, started ${INT} DEFAULT 0`,
    ),

    create(
      'batches',
      `id integer PRIMARY KEY, created_at ${INT}, finished_at integer, total ${INT},
      failed ${INT} DEFAULT 0, cancelled ${INT} DEFAULT 0, callbacks ${TEXT}`,
    ),
    index('batches_by_finish', 'batches (finished_at)'),
    create('batch_members', `job_id integer PRIMARY KEY, batch_id ${INT}, state ${TEXT}`),
    index('batch_members_by_state', 'batch_members (batch_id, state)'),

    create(
      'recurring',
      `task_key ${TEXT} PRIMARY KEY, source ${TEXT}, fingerprint ${TEXT}, definition ${TEXT},
      next_at integer, last_at integer, declared_until integer`,
    ),
    index('recurring_by_time', 'recurring (source, next_at)'),
    createKeyed('pauses', `queue ${TEXT} PRIMARY KEY`),
    create(
      'processes',
      `id ${TEXT} PRIMARY KEY, started_at ${INT}, heartbeat_at ${INT}, expires_at ${INT},
      hostname ${TEXT}, pid ${INT}, listening text, declares text, handles ${TEXT}, status ${TEXT}`,
    ),
    createKeyed(
      'throughput',
      `minute_at ${INT}, process_id ${TEXT}, queue ${TEXT}, started ${INT}, completed ${INT},
      failed ${INT}, wait_ms ${INT}, PRIMARY KEY (minute_at, process_id, queue)`,
    ),
  ];
}
