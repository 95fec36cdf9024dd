// Has each familiar attempt each task, within a total budget. Whatever has been paid for is in the journal at once.

import { copyFile } from "node:fs/promises";
import type { Familiar } from "../config/config.ts";
import { forEachLimited } from "../host/concurrency.ts";
import { messageOf } from "../host/errors.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import type { Outcome } from "../run/outcome.ts";
import type { Host } from "../runner/host.ts";
import type { Job } from "../runner/job.ts";
import { runJob } from "../runner/run-job.ts";
import { type Redact, redactData } from "../text/redactor.ts";
import { type Grade, grade } from "./grading.ts";
import { type Entry, hashOf, type Journal } from "./journal.ts";
import type { Replay, Replays } from "./replays.ts";
import type { PastChange, Task } from "./task.ts";

const LONGEST_DIFF = 200_000;
/** After this many attempts in a row that could not be counted, a familiar gets no more. */
const MAX_TROUBLES_IN_A_ROW = 3;

/** An attempt that counts. `checkpoint` is how the run ended, as familiard would have seen it without the real tests. */
export type Graded = Grade & { diff: string; checkpoint: Checkpoint };

/** One that says nothing about its familiar. The next evaluation goes on with it. */
export type Uncounted = { status: "outage" | "error" | "over budget"; reason: string };

export type Attempt = { task: string; familiar: string } & (Graded | Uncounted);

/** `paid` includes the starts that were cut off. `gradedBy` stands for the tests by which it was graded. */
type Progress = { paid: number; saved?: Checkpoint; graded?: Graded; gradedBy?: string };

type Options = {
  familiars: Familiar[];
  replays: Replays;
  journal: Journal;
  /** What an attempt depends on besides its task. */
  settingsOf(familiar: Familiar): unknown;
  /** Whether a budget can hold for it. */
  isPriced(familiar: Familiar): boolean;
  redact: Redact;
};

type RunOptions = { budget: number | null; concurrency: number; onEnded(attempt: Attempt): void };

export class Attempts {
  readonly #options: Options;
  readonly #entries = new Map<string, Entry<Progress>>();
  readonly #uncounted = new Map<string, Attempt>();

  constructor(options: Options) {
    this.#options = options;
  }

  /** The familiars that have yet to be graded on a task. */
  pendingOn(task: Task): Familiar[] {
    return this.#options.familiars.filter((familiar) => !this.#gradeOf(task, familiar));
  }

  /** What the attempts at some tasks have cost so far, in all evaluations. */
  paidFor(tasks: Task[]): number {
    const entries = tasks.flatMap((task) =>
      this.#options.familiars.map((familiar) => this.#entryOf(task, familiar)),
    );
    return entries.reduce((sum, entry) => sum + (entry.get()?.paid ?? 0), 0);
  }

  of(tasks: Task[]): Attempt[] {
    return tasks.flatMap((task) =>
      this.#options.familiars.flatMap((familiar) => {
        const graded = this.#gradeOf(task, familiar);
        return graded
          ? { task: task.id, familiar: familiar.id, ...graded }
          : (this.#uncounted.get(`${task.id} ${familiar.id}`) ?? []);
      }),
    );
  }

  /** Task by task, so that the familiars have the same ones wherever it ends. It returns early on Ctrl-C. */
  async run(tasks: Task[], { budget, concurrency, onEnded }: RunOptions): Promise<void> {
    const { replays, redact } = this.#options;
    const pending = tasks.flatMap((task) => this.pendingOn(task).map((familiar) => ({ task, familiar })));
    const troubles = new Map<Familiar, number>();
    const total = { budget, paid: this.paidFor(tasks) };

    await forEachLimited(pending, concurrency, async ({ task, familiar }) => {
      if (replays.signal.aborted || (troubles.get(familiar) ?? 0) >= MAX_TROUBLES_IN_A_ROW) return;
      const result = await this.#attempt(task, familiar, total).catch(
        (error): Uncounted => ({ status: "error", reason: messageOf(error) }),
      );
      if (replays.signal.aborted && !("checkpoint" in result)) return;
      const attempt = {
        task: task.id,
        familiar: familiar.id,
        ...result,
        ...(result.reason && { reason: redact(result.reason) }),
      };
      const isTrouble = result.status === "outage" || result.status === "error";
      troubles.set(familiar, isTrouble ? (troubles.get(familiar) ?? 0) + 1 : 0);
      if (!("checkpoint" in result)) this.#uncounted.set(`${task.id} ${familiar.id}`, attempt);
      onEnded(attempt);
      if (this.pendingOn(task).length === 0) await replays.release(task);
    });
  }

  async #attempt(task: Task, familiar: Familiar, total: Total): Promise<Graded | Uncounted> {
    const { replays, redact } = this.#options;
    const entry = this.#entryOf(task, familiar);
    const update = (change: Partial<Progress>) => entry.set({ paid: 0, ...entry.get(), ...change });
    const { saved, paid = 0 } = entry.get() ?? {};
    if (!saved && isUsedUp(total)) return OVER_BUDGET;

    await using replay = await replays.open(task, familiar);
    let [wasRefused, paidNow] = [false, 0];
    const host: Host = {
      ...replay.host,
      saved,
      spent: saved?.outcome.usage,
      async save(checkpoint) {
        if (!wasRefused && !checkpoint.outcome.providerTrouble)
          update({ saved: { ...checkpoint, outcome: redactData(checkpoint.outcome, redact) } });
      },
      async storeBundle(path) {
        const bundle = `${entry.path}-${crypto.randomUUID().slice(0, 8)}.bundle`;
        await copyFile(path, bundle);
        return { bundle, base: task.base };
      },
      // The gateway asks this before each request, and refuses that if the answer has reached the limit.
      async recordUsage(_, usage) {
        if (!usage) wasRefused ||= isUsedUp(total);
        else {
          paidNow += usage.cost ?? 0;
          total.paid += usage.cost ?? 0;
          update({ paid: paid + paidNow });
        }
        return total.paid;
      },
    };
    const last = await runJob(
      withBudget(replay.job, this.#options.isPriced(familiar) ? total.budget : null),
      host,
      replays.signal,
    );
    const { outcome, candidate, isStopped } = last;
    if (wasRefused) return OVER_BUDGET;
    if (outcome.providerTrouble) return { status: "outage", reason: outcome.providerTrouble };
    const hasNotStarted =
      "isLog" in outcome && outcome.isLog && !outcome.isAtLimit && !outcome.usage?.requests;
    if ((isStopped || hasNotStarted) && !candidate) {
      update({ saved: undefined });
      const detail = "detail" in outcome && outcome.detail?.trim().split("\n").at(-1);
      return { status: "error", reason: [whyNoWork(outcome), detail].filter(Boolean).join(" ") };
    }

    const result: Grade = candidate
      ? await grade(task, candidate.bundle, replays)
      : { status: "unsolved", reason: whyNoWork(outcome) };
    const diff = candidate ? await diffOf(replay, task, candidate.bundle) : "";
    const graded: Graded = redactData({ ...result, diff, checkpoint: last }, redact);
    update({ graded, gradedBy: hashOf(task.head, task.failToPass) });
    return graded;
  }

  #gradeOf(task: Task, familiar: Familiar): Graded | undefined {
    const { graded, gradedBy } = this.#entryOf(task, familiar).get() ?? {};
    return gradedBy === hashOf(task.head, task.failToPass) ? graded : undefined;
  }

  #entryOf({ id, base, text }: PastChange, familiar: Familiar) {
    const { journal, settingsOf } = this.#options;
    const key = `${id} ${familiar.id}`;
    const entry =
      this.#entries.get(key) ?? journal.entry<Progress>("attempt", id, base, text, settingsOf(familiar));
    this.#entries.set(key, entry);
    return entry;
  }
}

type Total = { budget: number | null; paid: number };

const OVER_BUDGET: Uncounted = { status: "over budget", reason: "The budget is used up." };

function isUsedUp({ budget, paid }: Total): boolean {
  return budget !== null && paid >= budget;
}

/** The limit for a month is the one that the gateway checks against a total from outside the run. */
function withBudget(job: Job, budget: number | null): Job {
  return {
    ...job,
    policy: { ...job.policy, "limits.cost_per_month": budget },
    reviewer: job.reviewer && withBudget(job.reviewer, budget),
  };
}

function whyNoWork(outcome: Outcome): string {
  if ("cause" in outcome) return outcome.cause;
  return outcome.status === "question" ? "It asked a question." : "It changed nothing.";
}

async function diffOf(replay: Replay, { base }: Task, bundle: string): Promise<string> {
  const work = await replay.unpack(bundle);
  return (await work.patchFrom(base, LONGEST_DIFF, { withBinaries: false })).text;
}
