import type { RunInputs } from "./inputs.ts";
import type { Failure, MemoryClaims, Outcome } from "./outcome.ts";
import type { Held, PublishResult } from "./publish-result.ts";
import type { Actor, Request } from "./request.ts";

/** A request, and how far it has come. `lifecycle.ts` has the moves between the states. */
export type Run = Request & Bookkeeping & State;

export type Bookkeeping = {
  /** How often a worker has claimed it. This is a fencing token: only the latest start can store a result. */
  starts: number;
  /** Goes up each time that the run goes back to an earlier stage. Each round has its own jobs in the queues. */
  round: number;
  /** How many workers died while they had it, since it was requested or last released. */
  lostWorkers: number;
  /** How often its branch has moved under it, since it was requested or last released. */
  rebases: number;
  releasedBy: Actor | null;
  /** Whether a maintainer has released work that the gate held. */
  isApproved: boolean;
  /** Each status that it has had, and since when. */
  timeline: { status: Status; at: number }[];
};

export type State =
  | ({ state: "queued" } & Progress)
  | ({ state: "running" } & Progress)
  | ({ state: "rebasing"; hasWorker: boolean } & Ended & WithCandidate)
  /** `result` is null until the candidate is pushed or turned down. `rebaseFailure` makes it a hold. */
  | ({ state: "publishing"; result: PublishResult | null; rebaseFailure: Failure | null } & Ended)
  | ({ state: "held"; result: Held } & Ended & WithCandidate)
  | ({ state: "awaiting_answer"; result: PublishResult } & Ended)
  | ({ state: "finished"; result: PublishResult } & Ended);

/** A run has inputs once it has been prepared, and a checkpoint once its harness has ended. */
type Progress =
  { inputs: RunInputs | null; checkpoint: null } | { inputs: RunInputs; checkpoint: Checkpoint };

/** A run can end before it has inputs, but then it has no candidate. */
export type Ended = { outcome: Outcome } & (WithCandidate | { inputs: RunInputs | null; candidate: null });

export type WithCandidate = { inputs: RunInputs; candidate: Candidate };

/**
 * A run's commits: the id of their stored git bundle, and the commit that they build on. With `baseBranch`, the harness
 * built them on that branch, and not on its target's base.
 */
export type Candidate = { bundle: string; base: string; baseBranch?: string };

/** All that the harness has produced. A later start goes on from here, and does not pay for it again. */
export type Checkpoint = { outcome: Outcome; candidate: Candidate | null; claims: MemoryClaims };

export type RunIn<Name extends State["state"]> = Extract<Run, { state: Name }>;

/** A run that has a worker or waits for one. */
export type ActiveRun = RunIn<"queued" | "running" | "rebasing">;

/** A run to which nothing more happens until a person acts. */
export type SettledRun = RunIn<"held" | "awaiting_answer" | "finished">;

/** A run whose outcome is final. */
export type EndedRun = RunIn<"publishing"> | SettledRun;

export function isActive(run: Run): run is ActiveRun {
  return run.state === "queued" || run.state === "running" || run.state === "rebasing";
}

export function isSettled(run: Run): run is SettledRun {
  return run.state === "held" || run.state === "awaiting_answer" || run.state === "finished";
}

export function hasWorker(run: Run): boolean {
  return statusOf(run) === "running";
}

/** Whether its harness has ended, so that stopping the run now would waste that work. */
export function hasBeenPaidFor(run: ActiveRun): boolean {
  return run.state === "rebasing" || run.checkpoint !== null;
}

/** The run's commits, in whichever state it is. */
export function candidateOf(run: Run): Candidate | null {
  return "checkpoint" in run ? (run.checkpoint?.candidate ?? null) : run.candidate;
}

export const STATUSES = [
  "queued",
  "running",
  "publishing",
  "held",
  "question",
  "done",
  "failed",
  "cancelled",
] as const;

/** A run's state as people, the API and the command line name it. */
export type Status = (typeof STATUSES)[number];

export function statusOf(run: Run): Status {
  switch (run.state) {
    case "rebasing":
      return run.hasWorker ? "running" : "queued";
    case "awaiting_answer":
      return "question";
    case "finished":
      return run.outcome.status === "partial" ? "done" : run.outcome.status;
    default:
      return run.state;
  }
}
