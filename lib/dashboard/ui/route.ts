import { useEffect, useState } from 'preact/hooks';

export type Params = Record<string, string | undefined>;

export interface Route {
  page: string;
  params: Params;
}

/** Routes live in the fragment, so the server has one URL and every state of a page can be linked to. */
export function link(page: string, params: Params = {}): string {
  const query = new URLSearchParams(given(params)).toString();
  return `#/${page}${query && `?${query}`}`;
}

export function go(page: string, params?: Params): void {
  location.hash = link(page, params);
}

function given(params: Params): Record<string, string> {
  return Object.fromEntries(Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1])));
}

function currentRoute(): Route {
  const [, page, query] = /^#?\/?([^?]*)(.*)/.exec(location.hash)!;
  return { page: page || 'overview', params: given(Object.fromEntries(new URLSearchParams(query))) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    addEventListener('hashchange', update);
    update();
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}
