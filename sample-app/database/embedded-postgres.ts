import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import { PgliteServer } from './pglite-server.js';

const DIRECTORY = '.data/pglite';

/** PostgreSQL inside this process, so that the sample runs with nothing installed. Not for production. */
@Injectable()
export class EmbeddedPostgres implements OnApplicationShutdown {
  private readonly logger = new Logger(EmbeddedPostgres.name);
  private server?: PgliteServer;

  /** Gives the URL to connect to. */
  async start(): Promise<string> {
    const port = Number(process.env.PGLITE_PORT ?? 15432);
    const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
    this.logger.log(`No DATABASE_URL, so starting PGlite at ${url}, with its data in ${DIRECTORY}`);

    const server = new PgliteServer();
    await server.start(port, DIRECTORY).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'EADDRINUSE') throw error;
      throw new Error(`Port ${port} is taken. Stop the other copy of this app or, if there is none, set PGLITE_PORT.`);
    });
    this.server = server;
    return url;
  }

  async onApplicationShutdown(): Promise<void> {
    await this.server?.stop();
  }
}
