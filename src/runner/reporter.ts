import type { Deps } from "../deps.ts";
import { poll } from "../host/timers.ts";
import { type ProgressDeps, showNotice } from "../publish/progress.ts";
import type { Notice } from "../publish/render/notices.ts";
import type { LogEvent } from "../run/outcome.ts";
import type { Run } from "../run/run.ts";
import { cut } from "../text/markdown.ts";
import { count, withoutTerminalCodes } from "../text/plain.ts";

const FLUSH_MS = 250;
const EVENTS_PER_FLUSH = 200;
const EVENT_LENGTH = 4000;
/** More than is kept of an event, so that a secret which starts within that is redacted whole. */
const REDACTED_LENGTH = 24_000;
const STEPS_SHOWN = 5;

/** GitHub allows few writes, so the status comment is edited less often the longer a run takes. */
const FIRST_EDIT_MS = 5000;
const SLOWEST_EDIT_MS = 5 * 60_000;
/** How many events may bring an edit forward. */
const MAX_NEWS = 20;

export type Reporter = ReturnType<typeof startReporter>;

/** Takes a run's events to its log and its status comment. Once it is disposed, nothing more is written. */
export function startReporter(run: Run, deps: ProgressDeps & Deps<"redact">) {
  const { store, redact } = deps;
  const shown = (text: string) => {
    const plain = withoutTerminalCodes(text);
    // A colour code in the middle of a secret would hide it from the redactor, but not from a reader.
    const redacted = redact(plain);
    return cut(redacted === plain && plain !== text ? redact(text) : redacted, EVENT_LENGTH);
  };
  const buffered: LogEvent[] = [];
  let skippedLines = 0;
  let steps: string[] = [];
  let shownSteps = steps;
  let showsToolCalls = true;
  let newsLeft = MAX_NEWS;
  let editGap = FIRST_EDIT_MS;
  let editAt = Date.now() + editGap;
  let lastEdit = showNotice(run, { kind: "working", steps }, deps);

  const flush = async () => {
    const marker: LogEvent = {
      type: "stage",
      text: `[${count(skippedLines, "line")} skipped: the output came too fast]`,
    };
    const events = [...(skippedLines > 0 ? [marker] : []), ...buffered.splice(0)];
    skippedLines = 0;
    if (events.length > 0)
      await store.logs.append(
        run.id,
        events.map(({ type, text }) => ({ type, text: shown(text) })),
      );
  };
  const announce = (notice: Notice) => {
    shownSteps = steps;
    lastEdit = lastEdit
      .then(async () => ((await store.runs.isCurrent(run)) ? showNotice(run, notice, deps) : undefined))
      .catch(() => {});
    return lastEdit;
  };
  const showSteps = async () => {
    if (shownSteps === steps || Date.now() < editAt) return;
    editGap = Math.min(editGap * 2, SLOWEST_EDIT_MS);
    editAt = Date.now() + editGap;
    await announce({ kind: "working", steps: steps.map(shown) });
  };
  const timers = [poll(FLUSH_MS, flush), poll(FLUSH_MS, showSteps)];

  return {
    announce,

    /** A call's arguments can quote whatever the harness has read, and the thread may have more readers than that. */
    keepToolCallsOffThread(): void {
      showsToolCalls = false;
    },

    emit({ type, text, isUrgent }: LogEvent & { isUrgent?: boolean }): void {
      const event = { type, text: text.slice(0, REDACTED_LENGTH) };
      if (buffered.push(event) > EVENTS_PER_FLUSH)
        skippedLines += buffered.shift()?.text.split("\n").length ?? 0;
      if (type === "stage" || (type === "tool" && showsToolCalls))
        steps = [...steps, event.text].slice(-STEPS_SHOWN);
      if (isUrgent && newsLeft > 0) {
        newsLeft -= 1;
        editAt = Date.now();
      }
    },

    async [Symbol.asyncDispose]() {
      for (const timer of timers) timer[Symbol.dispose]();
      // The end of a log is not worth failing a run for.
      await Promise.allSettled([flush(), lastEdit]);
    },
  };
}
