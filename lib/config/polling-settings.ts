import { given } from './environment.js';
import type { CheckedWorker } from './options-schema.js';
import type { PollingSettings } from './settings.js';

type PollingLayer = Pick<CheckedWorker, 'pollingInterval' | 'adaptivePolling'>;

/** Merges the layers key by key, later ones winning, over the defaults. */
export function resolvePolling(layers: PollingLayer[], adaptiveByDefault: boolean): PollingSettings {
  let baseInterval = 100;
  let adaptive = adaptiveByDefault;
  let tuning: Partial<PollingSettings> = {};
  for (const { pollingInterval, adaptivePolling } of layers) {
    baseInterval = pollingInterval ?? baseInterval;
    if (adaptivePolling !== undefined) adaptive = adaptivePolling !== false;
    if (typeof adaptivePolling === 'object') tuning = { ...tuning, ...given(adaptivePolling) };
  }
  return {
    baseInterval,
    adaptive,
    // A default gives way to what was given.
    minInterval: Math.min(50, baseInterval, tuning.maxInterval ?? Infinity),
    maxInterval: undefined,
    backoffFactor: 1.5,
    speedupFactor: 0.7,
    windowSize: 10,
    ...tuning,
  };
}

/** What is wrong with the limits taken together, if anything. */
export function pollingConflict({
  adaptive,
  minInterval,
  maxInterval = Infinity,
}: PollingSettings): string | undefined {
  if (!adaptive || minInterval <= maxInterval) return undefined;
  return `got a minInterval of ${minInterval}ms and a maxInterval of ${maxInterval}ms; expected minInterval to be at most maxInterval`;
}
