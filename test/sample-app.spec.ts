import { expect, test } from '@jest/globals';
import { createDatabase, freePort, needs, startChild, tempDirectory, until } from './support/index.js';

async function startWeb(env: NodeJS.ProcessEnv, cwd?: string) {
  const child = await startChild('sample-app/main.ts', { env: { NODE_ENV: 'development', PORT: '0', ...env }, cwd });
  const [, url] = await child.printed(/Listening on (\S+)\. Try:[^]*\/health/, 90_000);
  const get = async (path: string): Promise<any> => (await fetch(url + path)).json();
  const order = (body: string) =>
    fetch(`${url}/orders`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  const fulfilled = (id: number) =>
    until(async () => {
      const found = await get(`/orders/${id}`);
      return found.confirmed && found.invoice;
    });
  return { child, url, get, order, fulfilled, printedOrder: /-d '(.*)'/.exec(child.stdout)[1] };
}

test('with no DATABASE_URL it answers the requests that it prints, and keeps its data between runs', async () => {
  const cwd = tempDirectory();
  const env = { PGLITE_PORT: String(await freePort()) };
  const first = await startWeb(env, cwd);

  expect((await first.order(first.printedOrder)).status).toBe(201);
  expect(await first.fulfilled(1)).toBe('Invoice 1: 2 x teapot');
  expect(await first.get('/health')).toMatchObject({
    status: 'ok',
    details: { queue: { workers: [{ polling: { baseInterval: 50 } }, { polling: { baseInterval: 1000 } }] } },
  });
  expect((await first.order('{"email":"nobody","item":"teapot"}')).status).toBe(400);
  expect((await first.get('/orders/99')).statusCode).toBe(404);
  expect((await first.get('/orders/99999999999')).statusCode).toBe(400);

  const dashboard = (password: string) =>
    fetch(`${first.url}/jobs/`, { headers: { authorization: `Basic ${btoa(`admin:${password}`)}` } });
  expect([(await dashboard('sample')).status, (await dashboard('wrong')).status]).toEqual([200, 401]);

  const rival = await startChild('sample-app/main.ts', { env, cwd });
  expect((await rival.exited).code).toBe(1);
  expect(rival.output).toContain('Stop the other copy');

  await first.child.kill('SIGINT');
  expect(first.child.output).not.toMatch(/ERROR/);

  const second = await startWeb(env, cwd);
  expect(await second.fulfilled(1)).toBe('Invoice 1: 2 x teapot');
  const placed = await Promise.all(
    Array.from({ length: 10 }, async () => (await second.order(second.printedOrder)).json()),
  );
  for (const { id } of placed as any[]) expect(await second.fulfilled(id)).toBe(`Invoice ${id}: 2 x teapot`);
}, 180_000);

needs('postgres').test('with a DATABASE_URL it runs as separate web and worker processes', async () => {
  const env = { DATABASE_URL: (await createDatabase()).url, NODE_ENV: 'development' };
  const [web, worker] = await Promise.all([
    startWeb({ ...env, SOLID_QUEUE_WORKERS: 'false' }),
    startChild('sample-app/worker.ts', { env }),
  ]);

  await web.order(web.printedOrder);
  await web.fulfilled(1);
  await worker.printed(/Confirmed order 1/);
  await worker.printed(/Invoiced order 1/);
  expect(web.child.output).not.toMatch(/Confirmed|Invoiced/);
  await until(async () => (await web.get('/health')).details.queue.wakeUp.adapter === 'postgresql_notify');

  expect(await worker.kill('SIGTERM')).toEqual({ code: null, signal: 'SIGTERM' });
});
