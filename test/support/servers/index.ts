// Nothing in this folder needs Jest. Whoever launches a server calls its `dispose()`.
export { binaries } from './binaries.js';
export { makeTempDirectory } from './lifetime.js';
export { launchMysql } from './mysql.js';
export { launchPgBouncer, launchPglite, launchPostgres, type PgBouncerOptions } from './postgres.js';
export { TcpProxy } from './proxy.js';
export { launchRedis } from './redis.js';
export { freePort, Server, type ServerOptions } from './server.js';
