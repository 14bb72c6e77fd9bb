import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { escape } from 'mysql2';
import { binary } from './binaries.js';
import { makeCertificate } from './certificate.js';
import { freePort, loopbackUrl, run, Server, serverDirectory, unprivileged, type ServerOptions } from './server.js';

/** MariaDB or MySQL, whichever is found. Its `url` names an empty database. */
export async function launchMysql({ password, tls, fsync, settings }: ServerOptions = {}): Promise<Server> {
  const command = binary('mysql');
  const isMariaDb = /mariadb/i.test((await run(command, ['--version'])).stdout);
  const directory = serverDirectory('mysql');
  const common = ['--no-defaults', `--datadir=${join(directory, 'data')}`, `--tmpdir=${directory}`];
  // Without these, creating a table costs a new file and several flushes.
  if (!fsync) {
    common.push('--innodb-flush-log-at-trx-commit=2', '--innodb-file-per-table=0', '--innodb-flush-method=nosync');
    common.push(...(isMariaDb ? ['--debug-no-sync'] : ['--skip-log-bin', '--innodb-doublewrite=0']));
  }

  const asServer = { ...unprivileged, cwd: directory };
  if (isMariaDb) {
    await run(join(dirname(command), '../bin/mariadb-install-db'), [...common, '--skip-test-db'], asServer);
  } else {
    await run(command, [...common, '--initialize-insecure'], asServer);
  }
  const setup = [
    'CREATE DATABASE IF NOT EXISTS app;',
    `CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY ${escape(password ?? '')};`,
    `GRANT ALL ON *.* TO app@'127.0.0.1' WITH GRANT OPTION;`,
  ];
  await writeFile(join(directory, 'setup.sql'), `${setup.join('\n')}\n`);

  const port = await freePort();
  const certificate = tls ? await makeCertificate(directory) : undefined;
  const all = {
    port,
    'bind-address': '127.0.0.1',
    'skip-name-resolve': 1,
    socket: join(directory, 'socket'),
    'init-file': join(directory, 'setup.sql'),
    'max-connections': 500,
    ...(!isMariaDb && { mysqlx: 0 }),
    ...(certificate && {
      'ssl-cert': certificate.certFile,
      'ssl-key': certificate.keyFile,
      'require-secure-transport': 1,
    }),
    ...settings,
  };
  return new Server({
    command,
    args: [...common, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)],
    directory,
    url: loopbackUrl('mysql', 'app', password, port, '/app'),
    ca: certificate?.pem,
    user: unprivileged,
    ready: /ready for connections/,
  }).start();
}
