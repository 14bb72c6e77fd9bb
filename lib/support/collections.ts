/** Splits `items` in order; a chunk ends with the item that takes its weight to `max`. */
export function chunksByWeight<T>(items: readonly T[], max: number, weigh: (item: T) => number = () => 1): T[][] {
  const chunks: T[][] = [];
  let start = 0;
  let weight = 0;
  items.forEach((item, index) => {
    weight += weigh(item);
    if (weight < max && index < items.length - 1) return;
    chunks.push(items.slice(start, index + 1));
    start = index + 1;
    weight = 0;
  });
  return chunks;
}

export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The distinct values of `valueOf`, leaving out null and undefined. */
export function distinctBy<T, Value>(items: Iterable<T>, valueOf: (item: T) => Value): NonNullable<Value>[] {
  const values = new Set<NonNullable<Value>>();
  for (const item of items) {
    const value = valueOf(item);
    if (value !== undefined && value !== null) values.add(value);
  }
  return [...values];
}

const MAX_LISTED = 5;

/** The first few items, for a message. */
export function listed(items: readonly string[]): string {
  const more = items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : '';
  return items.slice(0, MAX_LISTED).join(', ') + more;
}
