import { STRIPES } from '../limit-store.js';

// Text is stored as its UTF-8 bytes. They compare exactly, trailing spaces included, which no collation that MySQL
// and MariaDB share does, and no connection's character set converts them.
/** 200 characters of up to four bytes. */
const NAME = 'varbinary(800) NOT NULL';
const WORD = 'varbinary(64) NOT NULL';

/** `unindexed` is always null; see `pinIndex`. */
const create = (name: string, columns: string): string =>
  `CREATE TABLE IF NOT EXISTS solid_queue_${name} (${columns}, unindexed bit) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`;

/** DDL commits by itself, so every statement here is safe to run again after a crash. */
export function mysqlMigrations(): string[][] {
  return [firstMigration()];
}

function firstMigration(): string[] {
  const stripes = Array.from({ length: STRIPES }, (_, stripe) => `(${stripe})`).join(',');
  return [
    create('meta', `version int NOT NULL, compatible_from int NOT NULL, installation ${WORD} PRIMARY KEY`),
    'INSERT INTO solid_queue_meta SELECT 0, 0, UUID(), NULL FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM solid_queue_meta)',
    create('ids', 'id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY'),

    create(
      'jobs',
      `id bigint PRIMARY KEY, enqueued_at bigint NOT NULL, run_at bigint NOT NULL, batch_id bigint,
      priority int NOT NULL, size int NOT NULL, queue ${NAME}, name ${NAME}, key_tags varbinary(64), policy longblob,
      data longblob NOT NULL, INDEX jobs_by_batch (batch_id, id)`,
    ),
    create(
      'details',
      `id bigint PRIMARY KEY, run_at bigint, attempts int NOT NULL DEFAULT 0, crashes int NOT NULL DEFAULT 0,
      trials int NOT NULL DEFAULT 0, errors longblob, progress longblob`,
    ),

    create(
      'scheduled',
      `id bigint PRIMARY KEY, run_at bigint NOT NULL, priority int NOT NULL, size int NOT NULL,
      queue ${NAME}, name ${NAME}, key_hash varbinary(64), INDEX scheduled_by_time (queue, run_at, id)`,
    ),
    create('intake', `id bigint PRIMARY KEY, queue ${NAME}, key_hash ${WORD}`),
    create(
      'blocked',
      `id bigint PRIMARY KEY, tier bigint NOT NULL, place bigint NOT NULL, queue ${NAME}, key_hash ${WORD},
      INDEX blocked_in_line (key_hash, tier, place), INDEX blocked_by_queue (queue, id)`,
    ),
    create(
      'ready',
      `id bigint NOT NULL, ready_at bigint NOT NULL, priority int NOT NULL, size int NOT NULL, queue ${NAME}, name ${NAME},
      PRIMARY KEY (queue, priority, id), INDEX ready_by_name (queue, name, priority, id)`,
    ),
    create(
      'claims',
      `token ${WORD} PRIMARY KEY, process_id ${WORD}, queue ${NAME}, claimed_at bigint NOT NULL,
      size int NOT NULL, job_ids longblob NOT NULL`,
    ),
    create(
      'finished',
      `id bigint PRIMARY KEY, finished_at bigint NOT NULL, queue ${NAME}, state ${WORD}, error varbinary(800),
      result longblob, INDEX finished_by_time (queue, state, finished_at, id)`,
    ),

    create(
      'limits',
      `key_hash ${WORD} PRIMARY KEY, max_slots int NOT NULL, newest_id bigint NOT NULL, last_place bigint NOT NULL`,
    ),
    create(
      'slots',
      `id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, job_id bigint NOT NULL, window_ms bigint, expires_at bigint,
      key_hash ${WORD}, lingering varbinary(64), INDEX slots_by_key (key_hash), INDEX slots_by_job (job_id),
      INDEX slots_by_expiry (expires_at), INDEX slots_lingering (lingering)`,
    ),
    create('stripes', 'stripe int PRIMARY KEY'),
    `INSERT IGNORE INTO solid_queue_stripes (stripe) VALUES ${stripes}`,
    create(
      'unique_keys',
      `key_hash ${WORD} PRIMARY KEY, job_id bigint NOT NULL, debounced_until bigint, started int NOT NULL DEFAULT 0`,
    ),

    create(
      'batches',
      `id bigint PRIMARY KEY, created_at bigint NOT NULL, finished_at bigint, total int NOT NULL,
      failed int NOT NULL DEFAULT 0, cancelled int NOT NULL DEFAULT 0, callbacks longblob NOT NULL,
      INDEX batches_by_finish (finished_at)`,
    ),
    create(
      'batch_members',
      `job_id bigint PRIMARY KEY, batch_id bigint NOT NULL, state ${WORD},
      INDEX batch_members_by_state (batch_id, state, job_id)`,
    ),

    create(
      'recurring',
      `task_key ${NAME} PRIMARY KEY, source ${WORD}, fingerprint ${WORD}, definition longblob NOT NULL,
      next_at bigint, last_at bigint, declared_until bigint, INDEX recurring_by_time (source, next_at)`,
    ),
    create('pauses', `queue ${NAME} PRIMARY KEY`),
    create(
      'processes',
      `id ${WORD} PRIMARY KEY, started_at bigint NOT NULL, heartbeat_at bigint NOT NULL, expires_at bigint NOT NULL,
      hostname ${NAME}, pid int NOT NULL, listening varbinary(800), declares varbinary(64),
      handles longblob NOT NULL, status longblob NOT NULL`,
    ),
    create(
      'throughput',
      `minute_at bigint NOT NULL, process_id ${WORD}, queue ${NAME}, started int NOT NULL, completed int NOT NULL,
      failed int NOT NULL, wait_ms bigint NOT NULL, PRIMARY KEY (minute_at, process_id, queue)`,
    ),
  ];
}
