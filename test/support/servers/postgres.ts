import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { binary } from './binaries.js';
import { makeCertificate } from './certificate.js';
import { freePort, loopbackUrl, run, Server, serverDirectory, unprivileged, type ServerOptions } from './server.js';

export async function launchPostgres({ password, tls, fsync, settings }: ServerOptions = {}): Promise<Server> {
  const command = binary('postgres');
  const directory = serverDirectory('postgres');
  const data = join(directory, 'data');
  const init = ['-D', data, '--username=postgres', '--encoding=UTF8', '--locale=C', '--no-sync'];
  if (password) {
    await writeFile(join(directory, 'password'), password);
    // Before version 14, the password is otherwise stored as MD5.
    init.push('--pwfile=password', '--auth=scram-sha-256');
  }
  await run(join(dirname(command), 'initdb'), init, { ...unprivileged, cwd: directory });
  const rule = `${tls ? 'hostssl' : 'host'} all all 127.0.0.1/32 ${password ? 'scram-sha-256' : 'trust'}\n`;
  await writeFile(join(data, 'pg_hba.conf'), rule);

  const port = await freePort();
  const certificate = tls ? await makeCertificate(directory) : undefined;
  const all = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    max_connections: 300,
    ...(!fsync && { fsync: 'off', full_page_writes: 'off' }),
    ...(certificate && { ssl: 'on', ssl_cert_file: certificate.certFile, ssl_key_file: certificate.keyFile }),
    ...settings,
  };
  return new Server({
    command,
    args: ['-D', data, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    directory,
    url: loopbackUrl('postgres', 'postgres', password, port, '/postgres'),
    ca: certificate?.pem,
    user: unprivileged,
    ready: /ready to accept (read-only )?connections/,
    signals: { fast: 'SIGINT', immediate: 'SIGQUIT' },
  }).start();
}

export interface PgBouncerOptions {
  poolSize?: number;
  poolMode?: 'transaction' | 'session' | 'statement';
  settings?: ServerOptions['settings'];
}

/** A stock PgBouncer in front of every database of the server at `upstreamUrl`. Its `url` names the same database. */
export async function launchPgBouncer(
  upstreamUrl: string,
  { poolSize = 10, poolMode = 'transaction', settings }: PgBouncerOptions = {},
): Promise<Server> {
  const upstream = new URL(upstreamUrl);
  const password = decodeURIComponent(upstream.password);
  const directory = serverDirectory('pgbouncer');
  const port = await freePort();
  const all = {
    listen_addr: '127.0.0.1',
    listen_port: port,
    unix_socket_dir: '',
    auth_type: password ? 'scram-sha-256' : 'trust',
    auth_file: 'users.txt',
    pool_mode: poolMode,
    default_pool_size: poolSize,
    max_client_conn: 500,
    ...settings,
  };
  const ini = [
    '[databases]',
    `* = host=127.0.0.1 port=${upstream.port}`,
    '[pgbouncer]',
    ...Object.entries(all).map(([name, value]) => `${name} = ${value}`),
  ];
  await writeFile(join(directory, 'pgbouncer.ini'), `${ini.join('\n')}\n`);
  await writeFile(join(directory, 'users.txt'), `"${upstream.username}" "${password.replaceAll('"', '""')}"\n`);
  return new Server({
    command: binary('pgbouncer'),
    args: ['pgbouncer.ini'],
    directory,
    url: loopbackUrl('postgres', upstream.username, password, port, upstream.pathname),
    user: unprivileged,
    ready: /process up/,
    signals: { fast: 'SIGQUIT', immediate: 'SIGKILL' },
  }).start();
}

/** PostgreSQL with nothing installed. It is one session underneath, so it cannot test locks or notifications. */
export async function launchPglite(): Promise<Server> {
  const register = new URL('../typescript/register.js', import.meta.url).href;
  const port = await freePort();
  return new Server({
    command: process.execPath,
    args: ['--import', register, fileURLToPath(new URL('pglite-main.ts', import.meta.url)), String(port)],
    directory: serverDirectory('pglite'),
    url: loopbackUrl('postgres', 'postgres', undefined, port, '/postgres'),
    ready: /listening/i,
  }).start();
}
