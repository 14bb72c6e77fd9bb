import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { readOnly } from './api.js';
import { Commands } from './commands.js';
import { Badge, Card, Empty, Heading } from './components.js';
import { capitalize } from './format.js';
import { Updates } from './live.js';
import { BatchesPage } from './pages/batches.js';
import { FailuresPage } from './pages/failures.js';
import { JobPage } from './pages/job.js';
import { JobsPage } from './pages/jobs.js';
import { OverviewPage, QueuePage } from './pages/overview.js';
import { ProcessesPage } from './pages/processes.js';
import { SchedulesPage } from './pages/schedules.js';
import { link, type Route, useRoute } from './route.js';

/** A page with a `parent` has no tab of its own. */
const PAGES = new Map<string, { Page: FunctionComponent<{ route: Route }>; parent?: string }>([
  ['overview', { Page: OverviewPage }],
  ['queue', { Page: QueuePage, parent: 'overview' }],
  ['jobs', { Page: JobsPage }],
  ['job', { Page: JobPage, parent: 'jobs' }],
  ['failures', { Page: FailuresPage }],
  ['schedules', { Page: SchedulesPage }],
  ['batches', { Page: BatchesPage }],
  ['processes', { Page: ProcessesPage }],
]);

const THEMES = ['auto', 'light', 'dark'];
const THEME_KEY = 'solid-queue-theme';

export function App(): VNode {
  const route = useRoute();
  const [live, setLive] = useState(true);
  const [changes, setChanges] = useState(0);
  const updates = useMemo(() => ({ live, changes }), [live, changes]);
  const { Page, parent } = PAGES.get(route.page) ?? { Page: MissingPage };
  const main = useRef<HTMLElement>(null);

  // As after a real navigation, the keyboard and the eye start again from the top of the content.
  const place = JSON.stringify([route.page, route.params.id, route.params.cursor]);
  useEffect(() => {
    main.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  return (
    <Commands onChange={() => setChanges((count) => count + 1)}>
      <header class="top">
        <a class="brand" href={link('overview')}>
          <img src={document.querySelector<HTMLLinkElement>('link[rel=icon]')!.href} alt="" />
          Solid Queue
        </a>
        <nav aria-label="Sections">
          {[...PAGES].map(
            ([name, page]) =>
              !page.parent && (
                <a href={link(name)} aria-current={name === (parent ?? route.page) ? 'page' : undefined}>
                  {capitalize(name)}
                </a>
              ),
          )}
        </nav>
        <div class="buttons">
          {readOnly && <Badge tone="cancelled">read-only</Badge>}
          <button class="live" aria-pressed={live} title="Update as jobs change" onClick={() => setLive(!live)}>
            {live ? 'Live' : 'Frozen'}
          </button>
          <ThemePicker />
        </div>
      </header>
      <main ref={main} class="stack" tabIndex={-1}>
        <Updates.Provider value={updates}>
          <Page key={`${route.page} ${route.params.id}`} route={route} />
        </Updates.Provider>
      </main>
    </Commands>
  );
}

function ThemePicker(): VNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY) ?? 'auto');
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME_KEY, theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.currentTarget.value)}>
      {THEMES.map((name) => (
        <option value={name}>{capitalize(name)}</option>
      ))}
    </select>
  );
}

function MissingPage(): VNode {
  return (
    <>
      <Heading title="Not found" />
      <Card>
        <Empty title="There is no such page">
          Go to the <a href={link('overview')}>overview</a>.
        </Empty>
      </Card>
    </>
  );
}
