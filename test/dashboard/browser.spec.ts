import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { binaries, needs, onCleanup, until } from '../support/index.js';
import { bootDashboard, credentials, many, platforms } from './support.js';

const MARKUP = '<img src=x onerror="document.title=1"></script><b>bold</b>';

needs('chromium').describe('the dashboard in a browser', () => {
  let browser: Browser;
  let problems: string[] = [];

  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: binaries.chromium });
    onCleanup(() => browser.close());
  });

  afterEach(() => {
    const found = problems;
    problems = [];
    expect(found).toEqual([]);
  });

  async function open(url: string, options = {}): Promise<Page> {
    const page = await browser.newPage({ httpCredentials: credentials, ...options });
    onCleanup(() => page.close());
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => /Security Policy|Trusted/.test(message.text()) && problems.push(message.text()));
    await page.clock.install();
    await page.goto(url);
    return page;
  }

  const press = (scope, name: string) => scope.getByRole('button', { name, exact: true }).click();
  const follow = (scope, name: string | RegExp) => scope.getByRole('link', { name, exact: true }).first().click();
  const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
  const rowsAre = (page: Page, count: number) => until(async () => (await page.locator('tbody tr').count()) === count);

  /** Skips the pauses between updates until there are `count` of what `locator` finds. */
  const updateUntil = (locator: Locator, count: number) =>
    until(async () => {
      await locator.page().clock.fastForward(60_000);
      return (await locator.count()) === count;
    });

  test('goes from a failure to its job, and retries it', async () => {
    const { url, addUntil, stateOf } = await bootDashboard();
    const id = await addUntil('failed', 'bounce', { message: 'Mailbox full' }, { attempts: 2, backoff: 1 });
    const page = await open(url);
    await press(page.getByRole('row', { name: 'mail' }), 'Pause');
    await page.getByRole('row', { name: 'mail paused' }).waitFor();
    expect(await page.locator('.chart canvas').count()).toBe(2);

    await follow(page, 'Failures');
    await follow(page, 'Error: Mailbox full');
    await sees(page, 'Attempt 2');
    await sees(page, 'Attempt 1');
    await sees(page, '"message": "Mailbox full"');
    await press(page, 'Retry');
    await sees(page, 'It will not start while its queue');
    expect(await stateOf(id)).toBe('ready');

    await follow(page, 'mail');
    await press(page, 'Resume');
    await until(async () => (await stateOf(id)) === 'failed');
  });

  test('filters and pages through jobs, and removes those that match once confirmed', async () => {
    const { url, solidQueue } = await bootDashboard();
    await solidQueue.queue('nobody').addBulk([...many(55, 'lost'), ...many(2, 'kept')]);
    const page = await open(url);
    await follow(page.getByRole('region', { name: 'Unhandled jobs' }), 'nobody › kept');
    await rowsAre(page, 2);
    await page.getByLabel('Job name').fill('lost');
    await page.keyboard.press('Enter');
    await rowsAre(page, 50);
    await page.goBack();
    await rowsAre(page, 2);
    expect(await page.getByLabel('Job name').inputValue()).toBe('kept');
    await page.goForward();
    await follow(page, 'Next page →');
    await rowsAre(page, 5);

    await press(page, 'Remove all');
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect((await solidQueue.queue('nobody').counts()).ready).toBe(57);
    await press(page, 'Remove all');
    await press(page.getByRole('dialog'), 'Remove all');
    await sees(page, 'Removed 55 jobs.');
    await sees(page, 'No ready jobs');
    expect((await solidQueue.queue('nobody').counts()).ready).toBe(2);
  });

  test('says why a job is blocked, and cancels its holder by keyboard', async () => {
    const { url, addUntil, stateOf } = await bootDashboard();
    const concurrencyLimit = { key: 'account-7', group: 'exports' };
    const holder = await addUntil('running', 'slow', {}, { concurrencyLimit });
    const blocked = await addUntil('blocked', 'echo', {}, { concurrencyLimit });
    const page = await open(`${url}#/processes`);
    await sees(page, 'Why this path:');
    await page.getByRole('img', { name: 'Polling interval over time' }).waitFor();
    await page.getByRole('link', { name: `slow #${holder}` }).waitFor();

    await page.goto(`${url}#/job?id=${blocked}`);
    await sees(page, 'Waits for the concurrency limit on account-7 in the group exports, held by');
    await follow(page, `#${holder}`);
    await page.getByRole('heading', { name: `slow #${holder}` }).waitFor();
    await until(() => page.evaluate("document.activeElement.tagName === 'MAIN'"));
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    await page.getByRole('dialog', { name: `Cancel job ${holder}` }).waitFor();
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    await until(async () => (await stateOf(blocked)) === 'completed');
    expect(await stateOf(holder)).toBe('cancelled');
  });

  test('runs a schedule, and follows a batch', async () => {
    const { url, solidQueue } = await bootDashboard();
    const page = await open(`${url}#/schedules`);
    await sees(page, 'No schedules');
    await solidQueue.upsertRecurring('yearly', { schedule: '0 0 1 1 *', queue: 'nobody', name: 'report' });
    await updateUntil(page.getByText('yearly'), 1);
    await press(page, 'Run now');
    await sees(page, /Added job \d+ for yearly/);
    expect((await solidQueue.list({ name: 'report' })).jobs).toHaveLength(1);

    const { id } = await solidQueue.batch({}, (batch) => batch.addBulk('nobody', many(3, 'part')));
    await follow(page, 'Batches');
    await follow(page, `Batch #${id}`);
    await rowsAre(page, 3);
    await sees(page, '3 pending');
  });

  test('shows markup as text on every page, and fits a phone', async () => {
    const { url, addUntil, solidQueue } = await bootDashboard();
    const failed = await addUntil('failed', 'bounce', { message: MARKUP });
    const { id } = await solidQueue.queue(MARKUP).add(MARKUP, { [MARKUP]: 1 }, { metadata: { note: MARKUP } });
    await solidQueue.upsertRecurring(MARKUP, { schedule: '0 0 1 1 *', queue: MARKUP, name: MARKUP, data: MARKUP });
    const page = await open(url, { viewport: { width: 360, height: 740 } });
    const queue = `queue?queue=${encodeURIComponent(MARKUP)}`;
    for (const route of ['', queue, 'jobs', `job?id=${id}`, 'failures', `job?id=${failed}`, 'schedules']) {
      await page.goto(`${url}#/batches`);
      await sees(page, 'No batches');
      await page.goto(`${url}#/${route}`);
      await sees(page, MARKUP);
      expect(await page.locator('main img, main b, main script').count()).toBe(0);
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    }
  });

  test('updates while visible, and not while hidden or frozen', async () => {
    const { url, solidQueue } = await bootDashboard();
    const page = await open(`${url}#/jobs`);
    await sees(page, 'No ready jobs');
    await page.evaluate(
      `{ const send = fetch; window.asked = 0; window.fetch = (...all) => (asked++, send(...all)); }`,
    );
    const setHidden = (hidden: boolean) =>
      page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'))`);
    const requestsInTenMinutes = async () => {
      await page.evaluate('asked = 0');
      await page.clock.runFor(600_000);
      return page.evaluate('asked');
    };

    await setHidden(true);
    await solidQueue.queue('nobody').add('first');
    expect(await requestsInTenMinutes()).toBe(0);
    await setHidden(false);
    await rowsAre(page, 1);

    await page.getByLabel('Job name').fill('half-typed');
    await solidQueue.queue('nobody').add('second');
    await updateUntil(page.locator('tbody tr'), 2);
    expect(await page.evaluate('asked')).toBeGreaterThan(0);
    expect(await page.getByLabel('Job name').inputValue()).toBe('half-typed');

    await press(page, 'Live');
    // Effects run at the next frame.
    await page.clock.runFor(200);
    expect(await requestsInTenMinutes()).toBe(0);
  });

  test('says when the server is away, and recovers', async () => {
    const { url } = await bootDashboard();
    const page = await open(`${url}#/batches`);
    await sees(page, 'No batches');
    await page.context().setOffline(true);
    await updateUntil(page.getByRole('alert'), 1);
    await sees(page, 'The server cannot be reached. What is shown may be out of date.');
    await page.context().setOffline(false);
    await updateUntil(page.getByRole('alert'), 0);
  });

  test('offers no changes when read-only, marks capped counts, and remembers its theme', async () => {
    const { url, solidQueue } = await bootDashboard({ readOnly: true });
    await solidQueue.queue('nobody').addBulk(many(10_001, 'lost'));
    const page = await open(`${url}#/jobs`);
    await page.getByRole('link', { name: 'Ready 10,000+' }).waitFor();
    await sees(page, 'counting stops at 10,000');
    expect(await page.getByRole('main').getByRole('button').allTextContents()).toEqual(['Filter']);

    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    const light = await background();
    await page.getByLabel('Theme').selectOption('dark');
    await page.reload();
    await sees(page, 'read-only');
    expect(await background()).not.toBe(light);
  });

  test.each(Object.entries(platforms))('works on %s behind a proxy that renames its path', async (_, adapter) => {
    const { origin, solidQueue } = await bootDashboard(
      {},
      { http: adapter(), configure: (app) => app.setGlobalPrefix('api') },
    );
    const proxy = createServer((incoming, outgoing) => {
      const { method, headers, url } = incoming;
      const target = origin + url.replace('/ops/queue', '/api/jobs');
      const forwarded = request(target, { method, headers: { ...headers, host: 'internal' } }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onCleanup(() => proxy.close().closeAllConnections());

    for (const [slash, label] of [
      ['', 'Pause'],
      ['/', 'Resume'],
    ]) {
      const page = await open(`http://127.0.0.1:${(proxy.address() as any).port}/ops/queue${slash}`);
      await press(page, label);
      await sees(page, `${label}d mail.`);
      expect(await solidQueue.queue('mail').isPaused()).toBe(label === 'Pause');
    }
  });
});
