import { once } from 'node:events';
import { createServer } from 'node:http';

/** Listens for the test files' requests for what the whole run shares. Nothing starts until one asks. */
export default async function globalSetup() {
  let shared;
  const server = createServer(async (request, response) => {
    try {
      shared ??= import('../typescript/register.js').then(() => import('./shared-resources.ts'));
      response.end(JSON.stringify(await (await shared).provide(request.url.slice(1))));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.env.TEST_SHARED_URL = `http://127.0.0.1:${server.address().port}`;

  globalThis.releaseSharedResources = async () => {
    server.close();
    server.closeAllConnections();
    await (await shared)?.releaseAll();
  };
}
