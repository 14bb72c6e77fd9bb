import { parseSchedule } from '../../../lib/config/schedule.js';

const cases: { text: string; from: string }[] = JSON.parse(process.argv[2]!);
const ticks = cases.map(({ text, from }) => {
  let time = Date.parse(from);
  return [1, 2, 3].map(() => new Date((time = parseSchedule(text).next(time))).toISOString().slice(5, 19));
});
process.send!({ type: 'ticks', ticks });
