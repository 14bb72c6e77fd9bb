import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { readQueueFile } from '../../../lib/config/queue-file.js';
import { readRecurringFile } from '../../../lib/config/recurring-file.js';
import { resolveSettings } from '../../../lib/config/resolve-settings.js';
import { captureLogs, tempDirectory } from '../../support/index.js';
import { refusal } from './refusal.js';

function saved(content: string | Buffer) {
  const path = join(tempDirectory(), 'file.yml');
  writeFileSync(path, content);
  return path;
}

const QUEUE = `# Once: <%= ENV["THREADS"] %>
quick: &quick
  polling_interval: 0.05
shared: &shared
  dispatchers:
    - batch_size: 100
  workers:
    - queues: '*'
staging:
  <<: *shared
test:
production:
  <<: *shared
  workers:
    - <<: *quick
      queues: [payments, 'export*', 2027]
      threads: 8
      processes: 3
      adaptive_polling:
        min_interval: 0.02
        max_interval: 3s
        window_size:
    - queues: imports, thumbnails
      threads: "2"
      polling_interval: 2
      adaptive_polling: off
`;

const RECURRING = `base: &base
  queue: chores
production:
  invoice_run:
    <<: *base
    class: Billing::InvoiceRun
    args: [42, { currency: EUR, since: 2027-01-01 }]
    priority: 3
    description: Sends the invoices
    schedule: every month on the 1st at 6am
    time_zone: Europe/Lisbon
    catch_up: none
  ping:
    class: Ping
    queue:
    schedule: '*/5 * * * *'
development:
`;

const resavings: [string, (text: string) => string][] = [
  ['a BOM', (text) => `\ufeff${text}`],
  ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
  [
    'no-break spaces',
    (text) => text.replace(/^ +/gm, (indent) => '\u00a0'.repeat(indent.length)).replace(/:[ ](?=\d$)/gm, ':\u00a0'),
  ],
  ['document markers', (text) => `---\n${text}...\n`],
  ['a capital in the section', (text) => text.replace('production', 'Production')],
];

describe('queue.yml', () => {
  const read = (text: string, env = 'production') => readQueueFile(saved(text), env);

  test("gives this environment's workers, with bare numbers as seconds, and one notice", () => {
    const logs = captureLogs();
    const { workers } = resolveSettings({ configFile: saved(QUEUE) }, { NODE_ENV: 'production' });
    expect(workers).toMatchObject([
      {
        queues: ['payments', 'export*', '2027'],
        concurrency: 8,
        processes: 3,
        polling: { baseInterval: 50, adaptive: true, minInterval: 20, maxInterval: 3000, windowSize: 10 },
      },
      { queues: ['imports', 'thumbnails'], concurrency: 2, polling: { baseInterval: 2000, adaptive: false } },
    ]);
    expect(logs.matching('dispatchers')).toHaveLength(1);
    expect(read(QUEUE, 'staging').workers).toEqual([{ queues: ['*'] }]);
  });

  test.each(resavings)('reads the same with %s', (_, resave) => {
    expect(read(resave(QUEUE)).workers).toEqual(read(QUEUE).workers);
  });

  test('needs no sections', () => {
    expect(read('workers:\n  - queues: mail\n')).toEqual({ workers: [{ queues: ['mail'] }], notices: [] });
  });

  test('never silently means no workers', () => {
    const notices = [expect.stringContaining("each processor's queue gets one")];
    expect(read(QUEUE, 'test')).toEqual({ workers: 'default', notices });
    expect(read('')).toEqual({ workers: 'default', notices });
    expect(read('workers: []')).toEqual({ workers: false, notices: [expect.stringContaining('only enqueues')] });
    expect(read('default:\n  workers:\n    - threads: 2\n')).toEqual({
      workers: [{ concurrency: 2 }],
      notices: [expect.stringContaining("no section for 'production', so 'default' is used")],
    });
    expect(refusal(() => readQueueFile(saved(QUEUE), undefined))).toMatch(/no section for NODE_ENV 'development'.*add/);
  });

  test.each<[string, string, RegExp]>([
    ['threads: 8', 'threads: <%= ENV.fetch("N") { 3 } %>', /file.yml:17: ERB .* is not evaluated; write the value/],
    ['threads: 8', 'thread: 8', /file.yml:17: production.workers\[0\].thread: .*did you mean 'threads'/],
    ['threads: 8', 'threads: many', /file.yml:17: .*got 'many'; expected a whole number/],
    ['processes: 3', 'threads: 3', /file.yml:18: 'threads' is given twice/],
    ['polling_interval: 0.05', 'polling_interval: 0,05', /file.yml:3: production.workers\[0\].polling_interval: /],
    ['min_interval: 0.02', 'min_interval: 4', /file.yml:20: .*min_interval: got 4; expected at most max_interval/],
    ["queues: '*'", 'queues: *', /file.yml:8: .*'\*' needs quotes/],
    ['<<: *quick', '<<: *quik', /file.yml:15: no &quik comes before/],
    ['threads: 8', 'threads: !ruby/object:Foo 8', /file.yml:17: tags are not evaluated/],
    ['      threads: 8', '\tthreads: 8', /file.yml:17: a tab/],
    ['test:', '---', /file.yml:11: a second document/],
    ['test:', 'worker: []', /file.yml:11: worker: .*did you mean 'workers'/],
  ])('%p changed to %p is refused with its line, in any environment', (from, to, message) => {
    const text = refusal(() => read(QUEUE.replace(from, to), 'staging'));
    expect(text).toMatch(message);
    expect(text).not.toContain('\n');
  });
});

describe('recurring.yml', () => {
  const read = (text: string, env = 'production') => readRecurringFile(saved(text), env);
  const ping = { name: 'Ping', schedule: '*/5 * * * *' };

  test("gives this environment's tasks", () => {
    expect(resolveSettings({ recurring: saved(RECURRING) }, { NODE_ENV: 'production' }).recurring).toEqual({
      invoice_run: {
        name: 'Billing::InvoiceRun',
        queue: 'chores',
        data: [42, { currency: 'EUR', since: '2027-01-01' }],
        options: { priority: 3 },
        schedule: 'every month on the 1st at 6am',
        timeZone: 'Europe/Lisbon',
        catchUp: 'none',
      },
      ping,
    });
    expect(read(RECURRING, 'development')).toEqual({ tasks: {}, notices: [] });
  });

  test.each(resavings)('reads the same with %s', (_, resave) => {
    expect(read(resave(RECURRING))).toEqual(read(RECURRING));
  });

  test('needs no sections, even for a task named like an environment', () => {
    expect(read("production:\n  class: Ping\n  schedule: '*/5 * * * *'\n").tasks).toEqual({ production: ping });
  });

  test('says so when it gives no tasks', () => {
    expect(read(RECURRING, 'staging')).toEqual({
      tasks: {},
      notices: [expect.stringMatching(/none of its tasks run/)],
    });
    expect(read('# nothing yet\n')).toEqual({ tasks: {}, notices: [expect.stringContaining('has no tasks')] });
  });

  test.each<[string, string, RegExp]>([
    [
      'class: Ping',
      'command: "Ping.now"',
      /file.yml:14: production.ping.command: commands are not evaluated; .*@Process/,
    ],
    [
      "'*/5 * * * *'",
      'now and then',
      /file.yml:16: production.ping.schedule: got 'now and then'; .*'every 10 minutes'/,
    ],
    ["'*/5 * * * *'", '*/5 * * * *', /file.yml:16: .*quote/],
    ["    schedule: '*/5 * * * *'\n", '', /file.yml:13: production.ping.schedule: got nothing/],
    ['priority: 3', 'prority: 3', /file.yml:8: .*did you mean 'priority'/],
    ['Europe/Lisbon', 'Lisbon', /file.yml:11: .*IANA/],
    ['[42,', '[12345678901234567890,', /file.yml:7: this number is too long/],
    ['[42,', '[.inf,', /file.yml:7: .*args.*JSON/],
    ['  ping:', '  invoice_run:', /file.yml:13: 'invoice_run' is given twice/],
    ['  ping:', 'ping:', /file.yml:13: ping: this task is outside the sections/],
  ])('%p changed to %p is refused with its line', (from, to, message) => {
    expect(refusal(() => read(RECURRING.replace(from, to), 'development'))).toMatch(message);
  });

  test('holds 10,000 tasks', () => {
    const entries = Array.from({ length: 10_000 }, (_, n) => `t${n}:\n  class: Ping\n  schedule: ${n % 60} * * * *\n`);
    expect(Object.keys(read(entries.join('')).tasks)).toHaveLength(10_000);
  });
});

describe.each([readQueueFile, readRecurringFile])('%p', (reader) => {
  const refused = (content: string | Buffer) => refusal(() => reader(saved(content), 'production'));
  const doubling = (line: (previous: string) => string) =>
    `a0: &a0 { x: 1 }\n${Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} ${line(`*a${n}`)}\n`).join('')}`;

  test('names what is wrong with the file itself', () => {
    expect(refusal(() => reader('no/such.yml', 'production'))).toMatch(/there is no file at .*such.yml/);
    expect(refusal(() => reader(tempDirectory(), 'production'))).toContain('not a file');
    expect(refused(Buffer.from('\ufeffworkers:', 'utf16le'))).toContain('save it as UTF-8');
    expect(refused('- a\n- b\n')).toContain("'key: value'");
  });

  test('refuses what is past its limits', () => {
    expect(refused('#'.repeat(3_000_000))).toContain('over the limit');
    expect(refused(`a: &a 1\nb: [${'*a, '.repeat(1001)}]`)).toContain('more than 1000 aliases');
    expect(refused(doubling((previous) => `[${previous}, ${previous}]`))).toContain('aliases');
    expect(refused(doubling((previous) => `{ <<: [${previous}, ${previous}] }`))).toContain('aliases');
    expect(refused(`a: &a ${'x'.repeat(10_000)}\nb: [${'*a, '.repeat(500)}]`)).toContain('aliases repeat more than');
    expect(refused('a: &a { <<: *a }')).toContain('contains itself');
    expect(refused(`a: ${'['.repeat(50_000)}${']'.repeat(50_000)}`)).toContain('file.yml:1');
  });
});
