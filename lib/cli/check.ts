import { readQueueFile } from '../config/queue-file.js';
import { readRecurringFile } from '../config/recurring-file.js';
import { parseSchedule } from '../config/schedule.js';
import { counted, describeFailure, type Report, UsageError } from './output.js';

interface Reading {
  summary: string;
  /** What the file was taken to mean, a line each. */
  details: string[];
  notices: string[];
}

function readWorkers(file: string): Reading {
  const { workers, notices } = readQueueFile(file, process.env.NODE_ENV);
  if (workers === 'default') return { summary: 'a worker for each queue', details: [], notices };
  const details = (workers || []).map(
    ({ queues = ['*'], concurrency = "the processors'", processes = 1 }) =>
      `${queues.join(', ')}: threads ${concurrency}, processes ${processes}`,
  );
  return { summary: counted(details.length, 'worker'), details, notices };
}

function readTasks(file: string): Reading {
  const { tasks, notices } = readRecurringFile(file, process.env.NODE_ENV);
  const details = Object.entries(tasks).map(
    ([key, { name, schedule, timeZone }]) =>
      `${key}: ${name}, next at ${new Date(parseSchedule(schedule, timeZone).next(Date.now())).toISOString()}`,
  );
  return { summary: counted(details.length, 'task'), details, notices };
}

function checkFile(file: string, read: (file: string) => Reading): Report {
  try {
    const reading = read(file);
    const lines = [...reading.details, ...reading.notices].map((line) => `  ${line}`);
    return { json: { file, ok: true, ...reading }, text: [`PASS  ${file}: ${reading.summary}`, ...lines].join('\n') };
  } catch (thrown) {
    const error = describeFailure(thrown);
    return { json: { file, ok: false, error }, text: `FAIL  ${error}`, failed: true };
  }
}

export function check({ config, recurring }: { config?: string; recurring?: string }): Report {
  const reports = [
    ...(config ? [checkFile(config, readWorkers)] : []),
    ...(recurring ? [checkFile(recurring, readTasks)] : []),
  ];
  if (reports.length === 0) throw new UsageError('Nothing to check. Pass --config, --recurring or both.');
  const failed = reports.some((report) => report.failed);
  return {
    json: { ok: !failed, files: reports.map(({ json }) => json) },
    text: reports.map(({ text }) => text).join('\n'),
    failed,
  };
}
