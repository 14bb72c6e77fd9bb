import type { Connection as Client, ResultSetHeader, TypeCastField } from 'mysql2';
import type { Result } from '../dialect.js';

const NUMBER_TYPES = new Set([
  'TINY',
  'SHORT',
  'INT24',
  'LONG',
  'LONGLONG',
  'FLOAT',
  'DOUBLE',
  'DECIMAL',
  'NEWDECIMAL',
]);

function typeCast(field: TypeCastField): string | number | null {
  const text = field.string('utf8');
  return text !== null && NUMBER_TYPES.has(field.type) ? Number(text) : text;
}

export type Answer = unknown[] | ResultSetHeader;

/** Sends text whose values are already in it, with options that override whatever the app gave its connections. */
export function send<Reply = Answer>(client: Client, text: string, maxPacketBytes: number): Promise<Reply> {
  return new Promise((resolve, reject) => {
    // The server would drop the connection, and a user's transaction with it.
    if (text.length + 8 > maxPacketBytes) throw packetTooLarge(text.length, maxPacketBytes);
    client.query(
      { sql: text, typeCast, rowsAsArray: false, nestTables: false, namedPlaceholders: false },
      (error, reply) => {
        if (!error) return resolve(reply as Reply);
        // The statement holds job data, which must not reach a log.
        delete (error as { sql?: string }).sql;
        reject(error);
      },
    );
  });
}

export function toResult(answer: Answer): Result {
  return Array.isArray(answer) ? { rows: answer, count: answer.length } : { rows: [], count: answer.affectedRows };
}

function packetTooLarge(bytes: number, max: number): Error {
  const message = `A statement of ${bytes} bytes is over the server's max_allowed_packet of ${max}. Raise that to twice the largest job, or store the data elsewhere and pass a reference.`;
  return Object.assign(new Error(message), { code: 'ER_NET_PACKET_TOO_LARGE', errno: 1153 });
}
