import type { FollowUp } from '../queue/follow-up.js';
import { batchesDueAt } from '../storage/batch-store.js';
import type { Database } from '../storage/database.js';
import { freeExpiredRateSlots, intakeDueAt, rateWindowDueAt } from '../storage/slot-store.js';
import type { Duty } from './chore.js';

/** Finds the follow-ups that a process died before making. */
export function sweepDuties(followUp: FollowUp): Duty[] {
  return [
    { name: 'Admitting jobs', dueAt: () => intakeDueAt, run: () => followUp.takeIn() },
    { name: 'Finishing batches', dueAt: () => batchesDueAt, run: () => followUp.finishBatches() },
  ];
}

export function rateWindowDuty(database: Database, followUp: FollowUp): Duty {
  return {
    name: 'Freeing rate slots',
    dueAt: () => rateWindowDueAt,
    run: async () => {
      const effects = await freeExpiredRateSlots(database);
      if (effects) followUp.after(effects);
      return effects !== undefined;
    },
  };
}
