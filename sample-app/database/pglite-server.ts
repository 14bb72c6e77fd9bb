import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { PGlite } from '@electric-sql/pglite';

const SSL_REQUEST = 80877103;
const CANCEL_REQUEST = 80877102;
const SYNC = Buffer.from('S\0\0\0\x04');
/** ReadyForQuery, outside any transaction. */
const IDLE = Buffer.from('Z\0\0\0\x05I');

/**
 * Serves PGlite to ordinary PostgreSQL clients on loopback. PGlite is one session, so clients take turns, and a turn
 * lasts until its statement or transaction ends. (pglite-socket takes turns by message, which mixes statements up.)
 */
export class PgliteServer {
  private db!: PGlite;
  private lastTurn: Promise<void> = Promise.resolve();
  private readonly sockets = new Set<Socket>();
  private readonly listener = createServer({ noDelay: true }, (socket) => {
    this.sockets.add(socket);
    void this.serve(socket)
      .catch(() => socket.destroy())
      .finally(() => this.sockets.delete(socket));
  });

  /** With no directory, the data stays in memory. */
  async start(port: number, directory?: string): Promise<void> {
    const endTurn = await this.takeTurn();
    // PGlite does not lock its files, so holding the port first is what keeps a second server out of them.
    await once(this.listener.listen(port, '127.0.0.1'), 'listening');
    if (directory) await mkdir(directory, { recursive: true });
    this.db = await PGlite.create(directory);
    endTurn();
  }

  async stop(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    await this.takeTurn();
    await this.db.close();
    this.listener.close();
  }

  private async serve(socket: Socket): Promise<void> {
    let endTurn: (() => void) | undefined;
    try {
      for await (const message of messagesFrom(socket)) {
        endTurn ??= await this.takeTurn();
        const reply = await this.exchange(message);
        socket.write(reply);
        if (reply.subarray(-IDLE.length).equals(IDLE)) {
          endTurn();
          endTurn = undefined;
        }
      }
    } finally {
      // The client left during its turn.
      if (endTurn)
        await this.exchange(SYNC)
          .then(() => this.db.exec('ROLLBACK'))
          .finally(endTurn);
    }
  }

  private async exchange(message: Buffer): Promise<Buffer> {
    const chunks: Buffer[] = [];
    await this.db.execProtocolRawStream(message, { onRawData: (chunk) => chunks.push(Buffer.from(chunk)) });
    return Buffer.concat(chunks);
  }

  /** Waits for the session, and gives the function that passes it on. */
  private takeTurn(): Promise<() => void> {
    const before = this.lastTurn;
    return new Promise((resolve) => {
      this.lastTurn = new Promise((endTurn) => void before.then(() => resolve(endTurn)));
    });
  }
}

/** A message is a type byte, then a length that counts itself. Those that open a connection have no type. */
async function* messagesFrom(socket: Socket): AsyncGenerator<Buffer> {
  let unread = Buffer.alloc(0);
  for await (const chunk of socket) {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 5) {
      const opening = unread[0] === 0;
      const length = opening ? unread.readUInt32BE(0) : 1 + unread.readUInt32BE(1);
      if (length < 5) return;
      if (unread.length < length) break;
      const message = unread.subarray(0, length);
      unread = unread.subarray(length);

      const request = opening ? message.readUInt32BE(4) : message.toString('latin1', 0, 1);
      if (request === 'X' || request === CANCEL_REQUEST) return;
      if (request === SSL_REQUEST) socket.write('N');
      else yield message;
    }
  }
}
