import type { Deps } from "../deps.ts";
import { poll } from "../host/timers.ts";
import type { RunEvent } from "../run/outcome.ts";
import type { Run } from "../run/run.ts";
import { cut } from "../text/markdown.ts";
import { POLL_MS } from "./watch.ts";

const EVENT_LENGTH = 4000;
const EVENTS_BUFFERED = 200;
const STEPS_SHOWN = 5;

/** GitHub allows few writes, so the status comment is edited less often the longer a run takes. */
const FIRST_EDIT_MS = 5000;
const SLOWEST_EDIT_MS = 5 * 60_000;

/** Takes a run's events to its log and its status comment. Once it is disposed, nothing more is written. */
export function startReporter(run: Run, { store, progress, redact }: Deps<"store" | "progress" | "redact">) {
  const unstored: RunEvent[] = [];
  let steps: string[] = [];
  let shown = steps;
  let wait = FIRST_EDIT_MS;
  let editAt = Date.now() + wait;
  let editing = progress.working(run);

  const flush = async () => {
    if (unstored.length > 0) await store.logs.append(run.id, unstored.splice(0));
  };
  const edit = async () => {
    if (shown === steps || Date.now() < editAt) return;
    shown = steps;
    wait = Math.min(wait * 2, SLOWEST_EDIT_MS);
    editAt = Date.now() + wait;
    editing = editing.then(async () =>
      (await store.runs.isCurrent(run)) ? progress.working(run, steps) : undefined,
    );
    await editing;
  };
  const polls = [poll(POLL_MS, flush), poll(POLL_MS, edit)];

  return {
    emit({ type, text }: RunEvent): void {
      const event = { type, text: cut(redact(text), EVENT_LENGTH) };
      if (unstored.push(event) > EVENTS_BUFFERED) unstored.shift();
      if (type === "stage" || type === "tool") steps = [...steps, event.text].slice(-STEPS_SHOWN);
    },

    async [Symbol.asyncDispose]() {
      for (const each of polls) each[Symbol.dispose]();
      await Promise.all([flush(), editing]);
    },
  };
}
