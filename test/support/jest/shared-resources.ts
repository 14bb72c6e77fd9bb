import { launchMysql, launchPglite, launchPostgres, launchRedis, type Server } from '../servers/index.js';
import { makeTempDirectory } from '../servers/lifetime.js';
import { transpileProject } from '../typescript/transpile.js';

const servers: Server[] = [];
const provided = new Map<string, Promise<string>>();

const providers: Record<string, () => Promise<string>> = {
  postgres: () => urlOf(launchPostgres()),
  pglite: () => urlOf(launchPglite()),
  mysql: () => urlOf(launchMysql()),
  redis: () => urlOf(launchRedis()),
  build: () => transpileProject(makeTempDirectory('build')),
};

/** Runs in Jest's main process. A name is a provider's, with `/suffix` to get a separate instance. */
export function provide(name: string): Promise<string> {
  if (!provided.has(name)) provided.set(name, providers[name.split('/')[0]!]!());
  return provided.get(name)!;
}

export async function releaseAll(): Promise<void> {
  await Promise.allSettled(provided.values());
  await Promise.all(servers.map((server) => server.dispose()));
}

async function urlOf(launching: Promise<Server>): Promise<string> {
  const server = await launching;
  servers.push(server);
  return server.url;
}
