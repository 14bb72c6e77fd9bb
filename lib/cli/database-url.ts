import type { DataSourceOptions } from 'typeorm';
import { UsageError } from './output.js';

export interface Target {
  options: DataSourceOptions;
  /** Where it is, with no credentials. */
  label: string;
  /** Set for SQLite. */
  file?: string;
}

const CONNECT_TIMEOUT_MS = 10_000;
const FORMS = 'postgres://user:password@host/database, mysql://…, mariadb://… or sqlite:path';

/** No message quotes the URL, because a malformed one's password cannot be told from the rest. */
export function parseDatabaseUrl(given: string | undefined): Target {
  const text = given?.trim();
  if (!text) throw new UsageError(`No database was given. Set DATABASE_URL or pass --url, as ${FORMS}.`);

  const file = /^sqlite3?:(?:\/\/)?(.*)$/i.exec(text)?.[1];
  if (file === '' || file === ':memory:') throw new UsageError('A sqlite: URL needs the path of a file.');
  if (file) return { options: { type: 'better-sqlite3', database: file }, label: file, file };

  const url = URL.parse(text);
  // An @ further on means that a character in the password ended the address early.
  if (
    !url ||
    !/^(postgres|postgresql|mysql|mariadb):$/.test(url.protocol) ||
    `${url.pathname}${url.hash}${[...url.searchParams.keys()].join()}`.includes('@')
  )
    throw new UsageError(`The database URL is not of the form ${FORMS}. Percent-encode any / ? # or @ in a password.`);
  const isPostgres = url.protocol.startsWith('postgres');
  const host = (isPostgres && url.searchParams.get('host')) || url.host;
  if (!host || url.pathname.length < 2)
    throw new UsageError(`The database URL needs a host and a database, as in ${FORMS}.`);

  const { href } = url;
  // TypeORM drops a MySQL URL's parameters, `ssl` among them; mysql2 reads them from `uri`.
  const options: DataSourceOptions = isPostgres
    ? { type: 'postgres', url: href, connectTimeoutMS: CONNECT_TIMEOUT_MS, applicationName: 'solid_queue' }
    : { type: 'mysql', url: href, connectTimeout: CONNECT_TIMEOUT_MS, extra: { uri: href } };
  return { options, label: `${host}${url.pathname}` };
}
