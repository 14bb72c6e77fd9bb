import type { JobState } from '../../jobs/job-record.js';
import type { Operation } from '../actions.js';
import type { Filter } from '../inputs.js';
import { postAction } from './api.js';
import type { Command } from './commands.js';
import { plural } from './format.js';

const OPERATIONS: Record<JobState, Operation[]> = {
  scheduled: ['runNow', 'cancel', 'remove'],
  blocked: ['cancel', 'remove'],
  ready: ['cancel', 'remove'],
  running: ['cancel', 'remove'],
  completed: ['remove'],
  failed: ['retry', 'remove'],
  cancelled: ['retry', 'remove'],
};

/** `_` stands for what the operation is applied to. */
const WORDS: Record<Operation, { phrase: string; done: string; warning?: string }> = {
  retry: { phrase: 'Retry _', done: 'Retried' },
  runNow: { phrase: 'Run _ now', done: 'Ended the delay of' },
  cancel: {
    phrase: 'Cancel _',
    done: 'Cancelled',
    warning: 'A cancelled job does not run, and a running one is told to stop.',
  },
  remove: {
    phrase: 'Remove _',
    done: 'Removed',
    warning: 'A removed job is deleted with its data. This cannot be undone.',
  },
};

export function jobCommands({ id, name, state }: { id: string; name: string; state: JobState }): Command[] {
  return OPERATIONS[state].map((operation) => {
    const { phrase, done, warning } = WORDS[operation];
    return {
      label: phrase.replace(' _', ''),
      dangerous: warning !== undefined,
      confirm: warning ? { question: `${phrase.replace('_', `job ${id}`)} (${name})?`, detail: warning } : undefined,
      run: async () => {
        const { count } = await postAction('job', { operation, id });
        return count > 0 ? `${done} job ${id}.` : `Job ${id} is no longer ${state}, so nothing was changed.`;
      },
    };
  });
}

export function bulkCommands(filter: Filter & { state: JobState }): Command[] {
  const { state, ...rest } = filter;
  const conditions = Object.entries(rest).filter(([, value]) => value !== undefined);
  return OPERATIONS[state].map((operation) => {
    const { phrase, done, warning } = WORDS[operation];
    const detail = (
      <>
        <p>
          This applies to every {state} job {conditions.length > 0 ? 'that matches the filter' : 'in every queue'}, not
          only to those on this page. {warning}
        </p>
        <ul>
          {conditions.map(([field, value]) => (
            <li>
              {field}: <code>{value}</code>
            </li>
          ))}
        </ul>
      </>
    );
    return {
      label: phrase.replace('_', 'all'),
      dangerous: warning !== undefined,
      confirm: { question: `${phrase.replace('_', `all ${state} jobs`)}?`, detail },
      run: async () => `${done} ${plural((await postAction('jobs', { operation, filter })).count, 'job')}.`,
    };
  });
}

export function pauseCommand({ name, paused }: { name: string; paused: boolean }): Command {
  return {
    label: paused ? 'Resume' : 'Pause',
    run: async () => {
      await postAction('queue', { name, paused: !paused });
      return paused ? `Resumed ${name}.` : `Paused ${name}. Its running jobs will finish.`;
    },
  };
}
