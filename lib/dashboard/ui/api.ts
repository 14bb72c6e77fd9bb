import type { Actions } from '../actions.js';
import type { Views } from '../views.js';

/** A value as it is after JSON. */
export type Sent<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Sent<T[Key]> } : T;

export type ViewName = keyof Views;
export type ViewInput<Name extends ViewName> = Parameters<Views[Name]>[0];
export type View<Name extends ViewName> = Sent<Awaited<ReturnType<Views[Name]>>>;

export const readOnly = 'readOnly' in document.documentElement.dataset;

export function fetchView<Name extends ViewName>(
  view: Name,
  input: ViewInput<Name>,
  signal: AbortSignal,
): Promise<View<Name>> {
  return request({ view, input: JSON.stringify(input) }, { signal });
}

export function postAction<Name extends keyof Actions>(
  action: Name,
  input: Parameters<Actions[Name]>[0],
): Promise<Awaited<ReturnType<Actions[Name]>>> {
  return request({ action, input: JSON.stringify(input) }, { method: 'POST' });
}

/** Asks the page's own address, with whatever query the guards may have needed to show it. */
async function request<Answer>(query: Record<string, string>, init: RequestInit): Promise<Answer> {
  const search = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...query });
  const response = await fetch(`${location.origin}${location.pathname}?${search}`, {
    ...init,
    redirect: 'manual',
  }).catch(() => {
    throw new Error('The server cannot be reached.');
  });
  if (response.status === 401 || response.type === 'opaqueredirect')
    throw new Error('You are signed out. Reload the page to sign in.');
  const body = (await response.json().catch(() => undefined)) as { message?: unknown } | undefined;
  if (response.ok && body) return body as Answer;
  throw new Error(typeof body?.message === 'string' ? body.message : `The server answered ${response.status}.`);
}
