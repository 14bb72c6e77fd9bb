import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Counts } from '../counts.js';
import type { Payload } from '../payloads.js';
import { formatNumber, formatRelative, formatTime, plural } from './format.js';
import { go, link, type Params, type Route } from './route.js';

interface Titled {
  title: string;
  children?: ComponentChildren;
}

export function Heading({ title, children }: Titled): VNode {
  useEffect(() => void (document.title = `${title} · Solid Queue`), [title]);
  return (
    <div class="heading">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: Partial<Titled> & { aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Empty({ title, children }: Titled): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** `tone` is a job's state, whose colour it takes. */
export function Badge({ tone, children }: { tone: string; children?: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children ?? tone}</span>;
}

export function Time({ at }: { at: string | null }): VNode {
  if (at === null) return <span class="muted">–</span>;
  return (
    <time dateTime={at} title={formatTime(at)}>
      {formatRelative(at)}
    </time>
  );
}

export const QueueLink = ({ name }: { name: string }): VNode => <a href={link('queue', { queue: name })}>{name}</a>;

export const JobLink = ({ id, name }: { id: string; name?: string }): VNode => (
  <a href={link('job', { id })}>
    {name} <span class={name && 'muted'}>#{id}</span>
  </a>
);

/** Leaves out the facts that have no value. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value !== null && value !== false)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Json({ payload }: { payload: Payload }): VNode {
  return (
    <>
      <pre tabIndex={0}>{payload.text}</pre>
      {payload.omitted > 0 && <p class="footnote">Truncated: {plural(payload.omitted, 'more character')} not shown.</p>}
    </>
  );
}

export function CapNote({ counts, limit }: { counts: Counts; limit: number }): VNode | null {
  if (!Object.values(counts).some(({ capped }) => capped)) return null;
  return (
    <p class="hint">
      A count with + is capped: counting stops at {formatNumber(limit)} for each queue and state, to spare the database.
    </p>
  );
}

/** `by` is the parameter that says where a page starts. */
export function Pager({ route, by, next }: { route: Route; by: string; next: string | number | null }): VNode | null {
  const { page, params } = route;
  if (next === null && !params[by]) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {params[by] && <a href={link(page, { ...params, [by]: undefined })}>← First page</a>}
      {next !== null && <a href={link(page, { ...params, [by]: String(next) })}>Next page →</a>}
    </nav>
  );
}

/** A form that hands over its fields. Its inputs are not controlled, so a live update never undoes typing. */
export function Form(props: {
  class?: string;
  onSubmit: (fields: Params) => void;
  children: ComponentChildren;
}): VNode {
  const form = useRef<HTMLFormElement>(null);
  const submit = (event: Event): void => {
    event.preventDefault();
    props.onSubmit(Object.fromEntries(new FormData(form.current!)) as Params);
  };
  // After the back button, the fields follow the address again.
  useEffect(() => {
    const reset = (): void => form.current?.reset();
    addEventListener('hashchange', reset);
    return () => removeEventListener('hashchange', reset);
  }, []);
  return (
    <form ref={form} class={props.class} onSubmit={submit}>
      {props.children}
    </form>
  );
}

export function Search({ route: { page, params }, label }: { route: Route; label: string }): VNode {
  return (
    <Form onSubmit={({ search }) => go(page, { ...params, search, offset: undefined })}>
      <input type="search" name="search" aria-label={label} placeholder={label} defaultValue={params.search ?? ''} />
    </Form>
  );
}
