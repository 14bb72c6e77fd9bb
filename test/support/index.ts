// app.ts is imported by its own name, since it loads the whole library.
export { Child, startChild, transpiled } from './children.js';
export { onCleanup } from './cleanup.js';
export { createDatabase, TestDatabase } from './databases.js';
export { captureLogs, Logs, testLogger } from './logs.js';
export { describeEachDatabase, has, needs, type DatabaseKind } from './needs.js';
export * from './resources.js';
export { binaries, freePort, type Server, type TcpProxy } from './servers/index.js';
export { gate, sleep, until } from './until.js';
