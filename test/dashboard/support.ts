import { createRequire } from 'node:module';
import { jest } from '@jest/globals';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Process, Processor } from 'nestjs-solid-queue';
import { SolidQueueDashboardModule, type SolidQueueDashboardOptions } from 'nestjs-solid-queue/dashboard';
import { bootApp, type BootOptions } from '../support/app.js';
import { createDatabase, has, until } from '../support/index.js';

// Fastify's middleware plugin requires an ES module, which Jest can do only from Node 24.9. It is handed the real one.
const pathToRegexp = createRequire(createRequire(import.meta.url).resolve('@fastify/middie')).resolve('path-to-regexp');
const imported = await import(pathToRegexp);
jest.doMock(pathToRegexp, () => imported);
const { FastifyAdapter } = await import('@nestjs/platform-fastify');

export const credentials = { username: 'ops', password: 'pä:ss word' };
export const basic = (username: string, password: string) =>
  `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
export const platforms = { Express: () => new ExpressAdapter(), Fastify: () => new FastifyAdapter() };

export const many = (count: number, name: string, options?: object) =>
  Array.from({ length: count }, () => ({ name, data: {}, options }));

@Processor('mail')
export class Mail {
  @Process('echo')
  async echo(job) {
    if (job.data?.shown) await job.updateProgress(job.data);
    return job.data;
  }

  @Process('bounce')
  bounce(job) {
    throw new Error(job.data.message);
  }

  @Process('slow')
  slow(job) {
    return new Promise((resolve) => job.signal.addEventListener('abort', resolve));
  }
}

export async function bootDashboard(dashboard: SolidQueueDashboardOptions = {}, boot: BootOptions = {}) {
  const app = await bootApp({
    http: true,
    ...boot,
    database: boot.database ?? (await createDatabase(has('sqlite') ? 'sqlite' : 'postgres')),
    options: { heartbeatInterval: 100, shutdownTimeout: 50, ...boot.options },
    providers: [Mail, ...(boot.providers ?? [])],
    imports: [SolidQueueDashboardModule.register({ path: 'jobs', basicAuth: credentials, ...dashboard })],
  });
  const { solidQueue } = app;
  const stateOf = async (id: string) => (await solidQueue.getJob(id))?.state;
  return {
    solidQueue,
    logs: app.logs,
    origin: app.url,
    ...clientOf(`${app.url}/jobs`),
    stateOf,
    /** Adds a job to `mail`, and waits for it to reach `state`. */
    async addUntil(state: string, name: string, data?: unknown, options?: object) {
      const { id } = await solidQueue.queue('mail').add(name, data, { attempts: 1, ...options });
      await until(async () => (await stateOf(id)) === state);
      return id;
    },
  };
}

export function clientOf(url: string) {
  const authorization = basic(credentials.username, credentials.password);
  const send = async (method: string, query: Record<string, string>, headers: Record<string, string>) => {
    const response = await fetch(`${url}?${new URLSearchParams(query)}`, {
      method,
      headers: { authorization, ...headers },
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  };
  return {
    url,
    send,
    page: (headers = {}) => send('GET', {}, headers),
    view: (view: string, input = {}, headers = {}) => send('GET', { view, input: JSON.stringify(input) }, headers),
    act: (action: string, input: object, headers: Record<string, string> = { origin: new URL(url).origin }) =>
      send('POST', { action, input: JSON.stringify(input) }, headers),
  };
}
