import { randomBytes } from 'node:crypto';
import type { Notice } from '../storage/notifications.js';

/** NOTIFY refuses a payload of 8,000 bytes or more. */
const MAX_PAYLOAD_BYTES = 7_999;

/** One process's channels and signals. A payload is the JSON of `[sender, ...queues]`; no queues means all. */
export class SignalFormat {
  private readonly sender = randomBytes(6).toString('hex');
  readonly workChannel: string;
  /** The same for every probe of a process, as a pooler's backends keep each LISTEN that they were given. */
  readonly probeChannel: string;

  constructor(namespace: string) {
    this.workChannel = `solid_queue_${namespace}`;
    this.probeChannel = `${this.workChannel}_${this.sender}`;
  }

  encode(queues: string[]): Notice {
    const payload = JSON.stringify([this.sender, ...queues]);
    const fits = Buffer.byteLength(payload) <= MAX_PAYLOAD_BYTES;
    return fits ? { channel: this.workChannel, payload } : this.encode([]);
  }

  /** A payload that cannot be read, such as an operator's bare NOTIFY, wakes every queue. */
  decode(payload: string): string[] | 'all' | 'echo' {
    try {
      const parts: unknown = JSON.parse(payload);
      if (!Array.isArray(parts) || !parts.every((part) => typeof part === 'string')) return 'all';
      if (parts[0] === this.sender) return 'echo';
      return parts.length > 1 ? parts.slice(1) : 'all';
    } catch {
      return 'all';
    }
  }
}
