import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { fetchView, type View, type ViewInput, type ViewName } from './api.js';

const MIN_PAUSE_MS = 2000;
const MAX_PAUSE_MS = 60_000;
/** A slow answer earns a longer pause, so an open tab keeps the database busy for about a tenth of the time at most. */
const PAUSE_FACTOR = 10;

/** `changes` counts the changes made from this tab, each of which calls for a fresh look. */
export const Updates = createContext({ live: true, changes: 0 });

interface Answer<Name extends ViewName> {
  /** The request that this answers. */
  key?: string;
  data?: View<Name>;
  error?: string;
}

interface Props<Name extends ViewName> {
  view: Name;
  input: ViewInput<Name>;
  children: (data: View<Name>) => ComponentChildren;
}

/** Loads a view and keeps it fresh while the tab is visible. */
export function Live<Name extends ViewName>({ view, input, children }: Props<Name>): VNode {
  const { live, changes } = useContext(Updates);
  const [answer, setAnswer] = useState<Answer<Name>>({});
  const key = JSON.stringify(input);
  const answered = useRef('');

  useEffect(() => {
    const occasion = `${changes} ${key}`;
    const leaving = new AbortController();
    const { signal } = leaving;
    let timer: number | undefined;
    let loading = false;
    const load = async (): Promise<void> => {
      loading = true;
      const startedAt = performance.now();
      const outcome = await fetchView(view, input, signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error: error.message }),
      );
      loading = false;
      if (signal.aborted) return;
      answered.current = occasion;
      setAnswer((last) => ({ key, data: last.key === key ? last.data : undefined, ...outcome }));
      const pause = PAUSE_FACTOR * (performance.now() - startedAt);
      timer = window.setTimeout(refresh, Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, pause)));
    };
    const refresh = (): void => {
      clearTimeout(timer);
      if (live && !document.hidden && !loading) void load();
    };
    document.addEventListener('visibilitychange', refresh, { signal });
    // Freezing keeps what is on the screen.
    if (live || answered.current !== occasion) void load();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [view, key, live, changes]);

  const { data, error } = answer;
  return (
    <div class="stack" aria-busy={answer.key !== key}>
      {error && (
        <p class="notice bad" role="alert">
          {error} {data && 'What is shown may be out of date.'}
        </p>
      )}
      {data ? children(data) : !error && <p class="loading">Loading…</p>}
    </div>
  );
}
