import { describeError } from '../support/log.js';
import { UndeliveredError, type Link } from './link.js';
import type { MissingTransport, Transport } from './transport.js';
import type { WakeUpCapability } from './wake-up-adapter.js';
import { polling } from './wake-up-path.js';

/** Why a candidate is not in use, in words for an operator. */
export interface Setback {
  reason: string;
  /** False where polling is simply what this deployment has, as on SQLite or behind a pooler. */
  shouldWork: boolean;
}

export function missing({ missing: reason, requested }: MissingTransport): Setback {
  return { reason, shouldWork: requested };
}

export function failed(transport: Transport, error: unknown, workedBefore: boolean): Setback {
  const undelivered = error instanceof UndeliveredError;
  const what = workedBefore ? 'stopped working' : 'is not available';
  const cure = undelivered ? transport.cures.undelivered : transport.cures.unreachable;
  return {
    reason: `${transport.title} ${what}: ${describeError(error).replace(/\.$/, '')}. ${cure}`,
    shouldWork: transport.requested || workedBefore || !undelivered,
  };
}

export function databaseUnreachable(error: unknown): Setback {
  const cure = 'Check the data source. The selection is tried again until it answers.';
  return { reason: `The database could not be reached: ${describeError(error)}. ${cure}`, shouldWork: true };
}

export function capabilityOf(link: Link | undefined, setbacks: Setback[]): WakeUpCapability {
  const reasons = setbacks.map(({ reason }) => reason);
  if (!link) return polling(reasons.join(' '));
  return {
    adapter: link.transport.adapter,
    crossesProcesses: true,
    measuredFloorMs: link.floorMs ?? null,
    reason: [...reasons, `${link.transport.title} delivered a probe message.`].join(' '),
  };
}
