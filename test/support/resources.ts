import { rm } from 'node:fs/promises';
import { onCleanup } from './cleanup.js';
import * as servers from './servers/index.js';
import { shared } from './shared.js';

function disposedAfterTest<Args extends unknown[], T extends { dispose(): Promise<void> }>(
  launch: (...args: Args) => Promise<T>,
): (...args: Args) => Promise<T> {
  return async (...args) => {
    const resource = await launch(...args);
    onCleanup(() => resource.dispose());
    return resource;
  };
}

// Private to one test, which may stop and restart them.
export const startPostgres = disposedAfterTest(servers.launchPostgres);
export const startPgBouncer = disposedAfterTest(servers.launchPgBouncer);
export const startMysql = disposedAfterTest(servers.launchMysql);
export const startRedis = disposedAfterTest(servers.launchRedis);
export const startProxy = disposedAfterTest(servers.TcpProxy.start);

/** The run's shared Redis. Other tests publish on it too. */
export function sharedRedisUrl(): Promise<string> {
  return shared('redis');
}

export function tempDirectory(): string {
  const directory = servers.makeTempDirectory('files');
  onCleanup(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

/** Sets environment variables until the test ends. */
export function setEnv(variables: Record<string, string>): void {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    process.env[name] = value;
    onCleanup(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
  }
}
