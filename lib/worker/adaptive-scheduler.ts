import type { PollingSettings } from '../config/settings.js';
import { log } from '../support/log.js';
import { PollingPolicy, type Poll, type Wait } from './polling-policy.js';

const SUMMARY_EVERY = 1_000;
/** The drift towards the base moves the interval a little at every poll, which is not worth a line each. */
const CHANGE_WORTH_LOGGING = 0.1;

/** One worker's polling since it started. Times are in milliseconds. */
export interface PollingFigures {
  adaptive: boolean;
  baseInterval: number;
  minInterval: number;
  /** The limit in force now. */
  maxInterval: number;
  backoffFactor: number;
  speedupFactor: number;
  windowSize: number;
  currentInterval: number;
  polls: number;
  jobs: number;
  jobsPerPoll: number;
  /** The share of polls that found nothing, from 0 to 1. */
  emptyRate: number;
  meanInterval: number;
  uptimeMs: number;
}

function round(value: number, places = 0): number {
  return Number(value.toFixed(places));
}

/** A worker's polling policy, with its figures and logs. */
export class AdaptiveScheduler {
  private readonly policy: PollingPolicy;
  private startedAt = performance.now();
  private polls = 0;
  private emptyPolls = 0;
  private jobs = 0;
  private intervalTotal = 0;
  private loggedInterval: number;

  constructor(
    private readonly name: string,
    private readonly settings: PollingSettings,
    crossesProcesses: () => boolean,
    private readonly random: () => number = Math.random,
  ) {
    this.policy = new PollingPolicy(settings, crossesProcesses);
    this.loggedInterval = this.policy.interval;
  }

  get interval(): number {
    return this.policy.interval;
  }

  /** The interval, or longer after a slow poll. */
  get currentWait(): number {
    return this.policy.wait(0.5).wait;
  }

  record(poll: Poll): void {
    this.policy.record(poll);
    const { interval } = this.policy;
    this.polls++;
    this.jobs += poll.jobs;
    if (poll.jobs === 0) this.emptyPolls++;
    this.intervalTotal += interval;
    if (Math.abs(interval / this.loggedInterval - 1) > CHANGE_WORTH_LOGGING) this.logChange(interval);
    if (this.polls % SUMMARY_EVERY === 0) this.logSummary();
  }

  nextWait(): Wait {
    return this.policy.wait(this.random());
  }

  figures(): PollingFigures {
    const { adaptive, baseInterval, minInterval, backoffFactor, speedupFactor, windowSize } = this.settings;
    const { polls, jobs, interval } = this;
    return {
      adaptive,
      baseInterval,
      minInterval,
      maxInterval: this.policy.maxInterval,
      backoffFactor,
      speedupFactor,
      windowSize,
      currentInterval: round(interval),
      polls,
      jobs,
      jobsPerPoll: round(polls && jobs / polls, 2),
      emptyRate: round(polls && this.emptyPolls / polls, 3),
      meanInterval: round(polls ? this.intervalTotal / polls : interval),
      uptimeMs: round(performance.now() - this.startedAt),
    };
  }

  logStart(): void {
    if (this.polls === 0) this.startedAt = performance.now();
    const { adaptive, baseInterval, minInterval, maxInterval, backoffFactor, speedupFactor, windowSize } =
      this.settings;
    const longest = (crossesProcesses: boolean): number =>
      new PollingPolicy(this.settings, () => crossesProcesses).maxInterval;
    const max = maxInterval ? `${maxInterval} ms` : `${longest(true)} ms (${longest(false)} ms without signals)`;
    const adaptation =
      `adaptively from ${baseInterval} ms: minInterval ${minInterval} ms, maxInterval ${max}, ` +
      `backoffFactor ${backoffFactor}, speedupFactor ${speedupFactor}, windowSize ${windowSize}`;
    log.info('polling.started', `Worker ${this.name} polls ${adaptive ? adaptation : `every ${baseInterval} ms`}.`);
  }

  logStop(): void {
    const { uptimeMs, polls, jobs, jobsPerPoll, meanInterval } = this.figures();
    log.info(
      'polling.stopped',
      `Worker ${this.name}: uptime ${round(uptimeMs / 1000, 1)} s, ${polls} polls, ${jobs} jobs, ` +
        `${jobsPerPoll} jobs a poll, mean interval ${meanInterval} ms.`,
    );
  }

  private logChange(interval: number): void {
    const { emptyRun, busyRun } = this.policy;
    log.debug(
      'polling.interval',
      `Worker ${this.name}: ${round(this.loggedInterval)} ms to ${round(interval)} ms ` +
        `(empty run ${emptyRun}, busy run ${busyRun}).`,
    );
    this.loggedInterval = interval;
  }

  private logSummary(): void {
    const { polls, jobsPerPoll, emptyRate, currentInterval } = this.figures();
    log.debug(
      'polling.summary',
      `Worker ${this.name}: ${polls} polls, ${jobsPerPoll} jobs a poll, ${round(emptyRate * 100, 1)}% empty, ` +
        `interval ${currentInterval} ms.`,
    );
  }
}
