/** The index for a search that starts with this column, where that is not the primary key. */
const INDEXES: Record<string, string> = {
  'scheduled.queue': 'scheduled_by_time',
  'finished.queue': 'finished_by_time',
  'slots.job_id': 'slots_by_job',
  'batches.finished_at': 'batches_by_finish',
  'batch_members.batch_id': 'batch_members_by_state',
  'recurring.source': 'recurring_by_time',
};

const TARGET = /^(DELETE FROM|UPDATE|SELECT [^()]*? FROM) solid_queue_(\w+)(?=\s+(?:SET|WHERE)\b)/;

/**
 * Ties a statement that locks rows to an index. The optimiser would rather scan a small table, and InnoDB locks every
 * row that a scan passes, so the statement would wait for unrelated transactions, or make them wait.
 */
export function pinIndex(text: string): string {
  const [head, verb, name] = TARGET.exec(text) ?? [];
  if (!head || (verb!.startsWith('SELECT') && !/FOR UPDATE( SKIP LOCKED)?\s*$/.test(text))) return text;
  const column = /\sWHERE \(?(\w+)/.exec(text)?.[1];
  // Only the form of DELETE that names its table twice takes a hint.
  const start = verb === 'DELETE FROM' ? `DELETE solid_queue_${name} FROM` : verb;
  const index = INDEXES[`${name}.${column}`] ?? 'PRIMARY';
  // Even a forced index is scanned whole if it holds every column that the statement reads.
  const rest = text.slice(head.length).replace(/\sWHERE /, ' WHERE unindexed IS NULL AND ');
  return `${start} solid_queue_${name} FORCE INDEX (${index})${rest}`;
}
