import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { readOnly } from './api.js';

/** A change that a button offers. */
export interface Command {
  label: string;
  /** Asked first, for what cannot be taken back. */
  confirm?: { question: string; detail: ComponentChildren };
  dangerous?: boolean;
  /** Resolves with what to tell the user. */
  run: () => Promise<string>;
}

interface Toast {
  text: string;
  kind: 'working' | 'done' | 'failed';
}

const TOAST_MS = 6000;
const Start = createContext<(command: Command) => Promise<void>>(() => Promise.resolve());

/** Confirms, runs and reports commands. It outlives their buttons, which a live update may take away. */
export function Commands({ onChange, children }: { onChange: () => void; children: ComponentChildren }): VNode {
  const [asked, setAsked] = useState<Command>();
  const [toast, setToast] = useState<Toast>();

  useEffect(() => {
    const timer = toast?.kind === 'done' ? setTimeout(() => setToast(undefined), TOAST_MS) : undefined;
    return () => clearTimeout(timer);
  }, [toast]);

  const run = async (command: Command): Promise<void> => {
    setToast({ text: 'Working…', kind: 'working' });
    setToast(
      await command.run().then(
        (text): Toast => ({ text, kind: 'done' }),
        (error: Error): Toast => ({ text: error.message, kind: 'failed' }),
      ),
    );
    onChange();
  };
  const answer = (confirmed: boolean): void => {
    setAsked(undefined);
    if (confirmed) void run(asked!);
  };

  return (
    <Start.Provider value={async (command) => (command.confirm ? setAsked(command) : run(command))}>
      {children}
      {asked && <Confirmation command={asked} onAnswer={answer} />}
      <div role="status">
        {toast && (
          <p class={`toast ${toast.kind}`}>
            <span>{toast.text}</span>
            {toast.kind === 'failed' && <button onClick={() => setToast(undefined)}>Dismiss</button>}
          </p>
        )}
      </div>
    </Start.Provider>
  );
}

function Confirmation({ command, onAnswer }: { command: Command; onAnswer: (confirmed: boolean) => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => onAnswer(dialog.current!.returnValue === 'yes')}>
      <h2 id="question">{command.confirm!.question}</h2>
      <div>{command.confirm!.detail}</div>
      <div class="buttons">
        <button onClick={() => dialog.current!.close()}>Go back</button>
        <button
          class={command.dangerous ? 'primary dangerous' : 'primary'}
          onClick={() => dialog.current!.close('yes')}
        >
          {command.label}
        </button>
      </div>
    </dialog>
  );
}

export function Buttons({ commands }: { commands: Command[] }): VNode | null {
  const start = useContext(Start);
  const [busy, setBusy] = useState(false);
  const press = (command: Command): void => {
    if (busy) return;
    setBusy(true);
    void start(command).finally(() => setBusy(false));
  };
  if (readOnly) return null;
  return (
    <div class="buttons">
      {commands.map((command) => (
        // Not `disabled`, which would drop the keyboard's focus.
        <button class={command.dangerous ? 'dangerous' : ''} aria-disabled={busy} onClick={() => press(command)}>
          {command.label}
        </button>
      ))}
    </div>
  );
}
