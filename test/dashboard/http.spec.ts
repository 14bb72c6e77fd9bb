import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { Inject, Injectable, Module, SetMetadata, VersioningType } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { SolidQueueDashboardModule } from 'nestjs-solid-queue/dashboard';
import { map } from 'rxjs';
import { basic, bootDashboard, clientOf, credentials, platforms } from './support.js';

const pause = { name: 'mail', paused: true };

describe('registering the dashboard', () => {
  test.each([
    [undefined, /needs `guards` or `basicAuth/],
    [{ path: 'jobs', guards: [] }, /needs `guards` or `basicAuth/],
    [{ guards: [class Middleware {}] }, /guards\[0\].*canActivate/],
    [{ guards: [undefined] }, /guards\[0\].*a guard class or instance/],
    [{ basicAuth: { username: 'ops', password: undefined } }, /basicAuth.password is missing/],
    [{ basicAuth: { username: 'ops', password: '' } }, /basicAuth.password is missing/],
    [{ basicAuth: null }, /basicAuth.username is missing/],
    [{ basicAuth: credentials, readonly: true }, /readonly/],
    [{ basicAuth: credentials, readOnly: 'false' }, /readOnly/],
    [{ basicAuth: credentials, redact: 'password' }, /redact.*a list of key names/],
    [{ basicAuth: credentials, path: '/' }, /path.*admin\/jobs/],
  ])('refuses %j', (options: any, message) => {
    expect(() => SolidQueueDashboardModule.register(options)).toThrow(message);
  });

  test.each(['basicAuth', 'basicauth'])('never quotes a password from a bad %s', (key) => {
    const register = () => SolidQueueDashboardModule.register({ [key]: { username: 'ops', password: 918273 } });
    expect(register).toThrow(/basicAuth/i);
    expect(register).not.toThrow(/918273/);
  });
});

describe.each(Object.entries(platforms))('the dashboard on %s', (_, adapter) => {
  const boot = (options = {}, more = {}) => bootDashboard(options, { http: adapter(), ...more });

  test('asks for credentials on every route', async () => {
    const { url, origin, solidQueue } = await boot();
    const wrong = ['', 'Basic', 'Basic !!', 'Bearer x', basic('ops', 'wrong'), basic('root', credentials.password)];
    for (const client of [url, `${url}/`].map(clientOf)) {
      for (const authorization of wrong) {
        for (const response of [
          await client.page({ authorization }),
          await client.view('overview', {}, { authorization }),
          await client.act('queue', pause, { authorization, origin }),
        ]) {
          expect(response.status).toBe(401);
          expect(response.headers.get('www-authenticate')).toMatch(/^Basic realm=/);
        }
      }
    }
    expect((await fetch(url, { method: 'HEAD' })).status).toBe(401);
    expect(await solidQueue.queue('mail').isPaused()).toBe(false);
    expect((await clientOf(url).page()).status).toBe(200);
    expect((await clientOf(`${url}/`).page()).status).toBe(200);
    expect((await clientOf(`${url}/other`).page()).status).toBe(404);
  });

  test('runs guards, with their providers and metadata, beside basic auth', async () => {
    @Module({ providers: [{ provide: 'HEADER', useValue: 'x-role' }], exports: ['HEADER'] })
    class AuthModule {}
    @Injectable()
    class RolesGuard {
      constructor(
        @Inject('HEADER') private readonly header: string,
        private readonly reflector: Reflector,
      ) {}
      canActivate(context) {
        const given = context.switchToHttp().getRequest().headers[this.header];
        return [context.getHandler(), context.getClass()].every((on) => this.reflector.get('role', on) === given);
      }
    }
    const { page, view, act, origin } = await boot({
      guards: [RolesGuard],
      imports: [AuthModule],
      decorators: [SetMetadata('role', 'admin')],
    });
    const statuses = async (headers) =>
      [await page(headers), await view('batches', {}, headers), await act('queue', pause, { origin, ...headers })].map(
        ({ status }) => status,
      );
    expect(await statuses({})).toEqual([403, 403, 403]);
    expect(await statuses({ 'x-role': 'admin', authorization: '' })).toEqual([401, 401, 401]);
    expect(await statuses({ 'x-role': 'admin' })).toEqual([200, 200, 200]);
  });

  test('changes things only on a same-origin POST, even where the app allows CORS', async () => {
    const configure = (app) => app.enableCors({ origin: true, credentials: true });
    const { act, view, send, origin, solidQueue } = await boot({}, { configure });
    const foreign = [
      { origin: 'https://other.example' },
      { origin: 'null' },
      { origin: 'http://127.0.0.1:1' },
      { origin: 'https://other.example', 'x-forwarded-host': 'other.example' },
      { origin, 'sec-fetch-site': 'same-site' },
      { 'sec-fetch-site': 'cross-site' },
    ];
    for (const headers of [...foreign, {}]) expect((await act('queue', pause, headers)).status).toBe(403);
    for (const headers of foreign) expect((await view('overview', {}, headers)).status).toBe(403);
    await send('GET', { action: 'queue', input: JSON.stringify(pause) }, { origin });
    expect((await view('queue', pause)).status).toBe(404);
    expect(await solidQueue.queue('mail').isPaused()).toBe(false);

    // Behind a proxy that rewrites Host, the browser's own word counts.
    const proxied = { origin: 'https://public.example', 'sec-fetch-site': 'same-origin' };
    expect((await act('queue', pause, proxied)).status).toBe(200);
    expect(await solidQueue.queue('mail').isPaused()).toBe(true);
  });

  test('refuses every change when read-only', async () => {
    const { act, view, addUntil, stateOf, solidQueue } = await boot({ readOnly: true });
    const id = await addUntil('failed', 'bounce', {});
    await solidQueue.upsertRecurring('daily', { schedule: '0 0 1 1 *', queue: 'mail', name: 'echo' });
    for (const [action, input] of Object.entries({
      job: { operation: 'remove', id },
      jobs: { operation: 'remove', filter: { state: 'failed' } },
      queue: pause,
      runSchedule: { key: 'daily' },
    })) {
      expect(await act(action, input)).toMatchObject({
        status: 403,
        body: { message: 'This dashboard is read-only.' },
      });
    }
    expect(await stateOf(id)).toBe('failed');
    expect((await view('job', { id })).status).toBe(200);
  });

  test.each([
    ['true', true, 0],
    ['key names', ['apiKey'], 5],
    ['a function', (value, { field, queue, name }) => `${value.shown} ${field} ${queue} ${name}`, 5],
    ['a function that throws', (value) => JSON.parse(JSON.stringify(value).slice(1)), 0],
    ['a function that returns nothing', () => undefined, 0],
  ])('redacts every payload, given %s', async (_, redact, shown) => {
    const { view, addUntil, solidQueue } = await boot({ redact });
    const data = { shown: 'public', deep: [{ API_KEY: 'hunter2' }] };
    const metadata = { shown: 'public', apiKey: 'hunter2' };
    const id = await addUntil('completed', 'echo', data, { metadata });
    const task = { schedule: '0 0 1 1 *', queue: 'mail', name: 'echo', data, options: { metadata } };
    await solidQueue.upsertRecurring('daily', task);

    const responses = await Promise.all([
      view('job', { id }),
      view('jobs', { filter: { state: 'completed' } }),
      ...['overview', 'failures', 'schedules', 'batches', 'processes'].map((name) => view(name)),
    ]);
    expect(responses.map(({ status }) => status)).toEqual(Array(7).fill(200));
    const sent = responses.map(({ text }) => text).join();
    expect(sent).not.toContain('hunter2');
    expect(sent.split('public').length - 1).toBe(shown);
  });

  test('allows only its own script and styles', async () => {
    const { page, view } = await boot();
    const { text, headers } = await page();
    const hashOf = (tag) =>
      createHash('sha256')
        .update(new RegExp(`<${tag}[^>]*>(.*?)</${tag}>`, 's').exec(text)[1])
        .digest('base64');
    const policy = headers.get('content-security-policy');
    expect(policy.split('; ')).toEqual(
      expect.arrayContaining([
        "default-src 'none'",
        `script-src 'sha256-${hashOf('script')}'`,
        `style-src 'sha256-${hashOf('style')}'`,
        "frame-ancestors 'none'",
      ]),
    );
    expect(policy).not.toMatch(/unsafe|\*|https?:/);
    expect(text).toMatch(/\/\*! preact\s+The MIT License/);
    expect(text).toMatch(/\/\*! uplot\s+The MIT License/);
    expect(Object.fromEntries((await view('batches')).headers)).toMatchObject({
      'content-type': 'application/json; charset=utf-8',
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
    });
  });

  test.each([
    ['URI', { type: VersioningType.URI, defaultVersion: '1' }],
    ['header', { type: VersioningType.HEADER, header: 'x-version', defaultVersion: '1' }],
  ])('works under a prefix, %s versioning, and global pipes and interceptors', async (_, versioning) => {
    const refuse = () => Promise.reject(new Error('A pipe ran.'));
    const configure = (app) =>
      app
        .setGlobalPrefix('api')
        .enableVersioning(versioning)
        .useGlobalPipes({ transform: refuse })
        .useGlobalInterceptors({ intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) });
    const { origin, logs } = await boot({ path: '/admin/queue/' }, { configure });
    for (const { page, view, act } of [`${origin}/api/admin/queue`, `${origin}/api/admin/queue/`].map(clientOf)) {
      expect((await page()).text).toMatch(/^<!doctype html>/);
      expect((await view('batches')).body).toEqual({ batches: [], cursor: null });
      expect((await act('queue', pause)).body).toEqual({ paused: true });
    }
    expect(logs.errors).toEqual([]);
  });

  test('names what is wrong with a request', async () => {
    const { send, view, act, addUntil, stateOf } = await boot();
    const id = await addUntil('failed', 'bounce', {});
    const refusals = [
      [view('constructor'), 404, /no such view/],
      [send('GET', { view: 'jobs', input: '{' }, {}), 400, /not valid JSON/],
      [view('jobs', { filter: { state: 'lost' } }), 400, /state.*lost/],
      [view('jobs', { filter: { since: 'yesterday' } }), 400, /since/],
      [view('jobs', { filter: {}, cursor: 'x' }), 400, /cursor/],
      [view('overview', { queue: 'a*' }), 400, /queue/],
      [act('jobs', { operation: 'remove', filter: {} }), 400, /state/],
      [act('jobs', { operation: 'remove', filter: { state: 'failed', queu: 'other' } }), 400, /queu/],
      [act('jobs', { operation: 'retry', filter: { state: 'ready' } }), 400, /failed, cancelled/],
      [act('runSchedule', { key: 'gone' }), 404, /removed/],
    ] as const;
    for (const [response, status, message] of refusals)
      expect(await response).toMatchObject({ status, body: { message: expect.stringMatching(message) } });
    expect(await stateOf(id)).toBe('failed');
  });
});
