import { z } from 'zod';
import { nameSchema } from '../jobs/validation.js';
import { checkSchedule, type DeclaredTask, taskFields } from './recurring-task.js';
import { numeric } from './text-values.js';
import { isMapping, withoutBlanks, YamlFile } from './yaml-file.js';

interface RecurringFile {
  tasks: Record<string, DeclaredTask>;
  /** What was assumed, for the log. */
  notices: string[];
}

const taskSchema = z
  .strictObject({
    class: z.string("the job's name, as given to @Process").pipe(taskFields.name),
    schedule: taskFields.schedule,
    queue: taskFields.queue.optional(),
    args: taskFields.data,
    priority: numeric(z.int32()).optional(),
    description: z.unknown().optional(),
    time_zone: taskFields.timeZone,
    catch_up: taskFields.catchUp,
  })
  .transform((task): DeclaredTask => ({
    schedule: task.schedule,
    timeZone: task.time_zone,
    queue: task.queue,
    name: task.class,
    data: task.args,
    options: task.priority === undefined ? undefined : { priority: task.priority },
    catchUp: task.catch_up,
  }))
  .superRefine(checkSchedule);

/** A section holds only mappings, so plain text under one of these keys marks a task. */
function isTask(value: unknown): boolean {
  const marksTask = ([key, member]: [string, unknown]): boolean =>
    /^(class|command|schedule)$/i.test(key) && !isMapping(member);
  return isMapping(value) && Object.entries(value).some(marksTask);
}

function readTasks(file: YamlFile, entries: [string, unknown][], section: string[]): Record<string, DeclaredTask> {
  const tasks: [string, DeclaredTask][] = [];
  for (const [key, value] of entries) {
    const path = [...section, key];
    file.check(nameSchema, key, path);
    if (isMapping(value) && 'command' in value) {
      const message = "commands are not evaluated; move the code to a @Process handler and name it with 'class:'";
      file.report({ path: [...path, 'command'], message });
      continue;
    }
    const task = file.check(z.preprocess(withoutBlanks, taskSchema), value, path);
    if (task) tasks.push([key, task]);
  }
  return Object.fromEntries(tasks);
}

/** Reads the tasks for `nodeEnv` from a `recurring.yml`, and checks every section. Throws as `readQueueFile` does. */
export function readRecurringFile(path: string, nodeEnv: string | undefined): RecurringFile {
  const environment = nodeEnv?.trim() || 'development';
  const file = new YamlFile(path);
  const own = file.sectionFor(environment);
  const wanted = own ?? file.sectionFor('default');

  const loose: [string, unknown][] = [];
  const sections = new Map<string, Record<string, DeclaredTask>>();
  for (const [key, value] of Object.entries(file.root)) {
    const isWhole = isTask(value) ? ['class', 'schedule'].every((field) => field in Object(value)) : false;
    const holdsTasks = isMapping(value) && Object.values(value).some(isTask);
    if (!isWhole && !holdsTasks && key !== own && file.isAnchored(key)) continue;
    if (value === null) sections.set(key, {});
    else if (isTask(value) || !isMapping(value)) loose.push([key, value]);
    else sections.set(key, readTasks(file, Object.entries(value), [key]));
  }
  const looseTasks = readTasks(file, loose, []);
  const filled = [...sections].filter(([, tasks]) => Object.keys(tasks).length > 0).map(([name]) => name);
  if (sections.size > 0) {
    const message = `this task is outside the sections (${[...sections.keys()].join(', ')}); indent it under one, or remove them`;
    for (const key of Object.keys(looseTasks)) file.report({ path: [key], message });
  }
  file.throwIfFaulty();

  if (loose.length === 0 && filled.length === 0) return { tasks: {}, notices: [`${path} has no tasks`] };
  if (sections.size === 0) return { tasks: looseTasks, notices: [] };
  const tasks = wanted === undefined ? undefined : sections.get(wanted);
  if (own !== undefined) return { tasks: tasks ?? {}, notices: [] };
  const outcome = tasks ? `'${wanted}' is used` : `none of its tasks run (it has ${filled.join(', ')})`;
  return { tasks: tasks ?? {}, notices: [`${path} has no section for '${environment}', so ${outcome}`] };
}
