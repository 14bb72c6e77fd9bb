import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const debianPostgres = '/usr/lib/postgresql';

function systemDirectories(): string[] {
  const versions = existsSync(debianPostgres) ? readdirSync(debianPostgres).sort((a, b) => Number(b) - Number(a)) : [];
  return [
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
    ...versions.map((version) => join(debianPostgres, version, 'bin')),
  ];
}

/** Looks in the directory named by TEST_<program>_BIN if that is set, and else where the system installs programs. */
function find(program: string, ...names: string[]): string | undefined {
  const chosen = process.env[`TEST_${program}_BIN`] ?? process.env.TEST_BIN;
  const found = (chosen ? [chosen] : systemDirectories())
    .flatMap((directory) => names.map((name) => join(directory, name)))
    .find((file) => existsSync(file));
  // Redis chooses what to do by the name that it is run under, so only the others may be resolved.
  return found && program !== 'REDIS' ? realpathSync(found) : found;
}

export const binaries = {
  postgres: find('POSTGRES', 'postgres'),
  pgbouncer: find('PGBOUNCER', 'pgbouncer'),
  redis: find('REDIS', 'redis-server'),
  mysql: find('MYSQL', 'mariadbd', 'mysqld'),
  chromium: find('CHROMIUM', 'chromium', 'chromium-browser', 'google-chrome'),
  openssl: find('OPENSSL', 'openssl'),
};

export function binary(program: keyof typeof binaries): string {
  const file = binaries[program];
  if (!file) throw new Error(`${program} is not installed. Install it, or set TEST_${program.toUpperCase()}_BIN.`);
  return file;
}
