import type { Count } from '../counts.js';

export const formatNumber = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: 1 });

export const formatCompact = (value: number): string => value.toLocaleString('en', { notation: 'compact' });

export const formatCount = ({ count, capped }: Count): string => `${formatNumber(count)}${capped ? '+' : ''}`;

export const plural = (count: number, one: string, many: string = `${one}s`): string =>
  `${formatNumber(count)} ${count === 1 ? one : many}`;

export const capitalize = (word: string): string => word[0]!.toUpperCase() + word.slice(1);

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
  ['ms', 1],
] as const;

export function formatDuration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? UNITS[4];
  const amount = ms / size;
  return `${formatNumber(amount < 10 ? amount : Math.floor(amount))}\u00a0${unit}`;
}

export function formatRelative(time: string): string {
  const seconds = Math.round((Date.parse(time) - Date.now()) / 1000);
  if (seconds === 0) return 'now';
  const distance = formatDuration(Math.abs(seconds) * 1000);
  return seconds > 0 ? `in ${distance}` : `${distance} ago`;
}

export const formatTime = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' });
