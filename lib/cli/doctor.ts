import { type Check, Diagnostics, type Thresholds } from '../admin/diagnostics.js';
import { SolidQueue } from '../solid-queue.service.js';
import { Database } from '../storage/database.js';
import { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import { type Connection, type ConnectionOptions, withConnection } from './connection.js';
import { describeFailure, formatTable, type Report, withProgress } from './output.js';

export async function doctor(options: ConnectionOptions & Thresholds): Promise<Report> {
  const checks = await withConnection(options, (connection) =>
    withProgress(examine(connection, options), () => 'Still checking…'),
  );
  const failed = checks.some(({ status }) => status === 'FAIL');
  const rows = checks.flatMap(({ status, name, message, cure }) => [
    [status, name, message],
    ...(cure ? [['', '', `Cure: ${cure}`]] : []),
  ]);
  return { json: { ok: !failed, checks }, text: formatTable(rows), failed };
}

/** Stops at a failure that leaves nothing more to look at. */
async function examine(connection: Connection, thresholds: Thresholds): Promise<Check[]> {
  const failure = (name: string, error: unknown, cure: string): Check => ({
    name,
    status: 'FAIL',
    message: describeFailure(error),
    cure,
  });
  try {
    await connection.connect();
  } catch (error) {
    return [failure('connection', error, 'Check --url or DATABASE_URL, and that the database is up and within reach.')];
  }
  const connected: Check = { name: 'connection', status: 'PASS', message: `Connected to ${connection.target.label}.` };
  try {
    const app = await connection.boot();
    const diagnostics = new Diagnostics(
      app.get(Database),
      app.get(WakeUpSelector),
      app.get(SolidQueue).insights,
      thresholds,
    );
    return [connected, ...(await diagnostics.run())];
  } catch (error) {
    return [
      connected,
      failure(
        'schema',
        error,
        "Run `npx solid-queue migrate` if the tables are missing or old. If the app does run, check that --url, --schema and this role's rights match its own.",
      ),
    ];
  }
}
