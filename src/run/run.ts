import type { Candidate, Checkpoint } from "./checkpoint.ts";
import type { RunInputs } from "./inputs.ts";
import type { Failure, Outcome } from "./outcome.ts";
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
  /** Each state that it has had, and since when. */
  timeline: { state: State["state"]; at: number }[];
};

type State =
  | ({ state: "queued" } & Progress)
  | ({ state: "running" } & Progress)
  /** `result` is null until the candidate is pushed or turned down. `rebaseFailure` makes it a hold. */
  | ({ state: "publishing"; result: PublishResult | null; rebaseFailure: Failure | null } & Ended)
  | ({ state: "held"; result: Held } & Ended & WithCandidate)
  | ({ state: "question"; result: PublishResult } & Ended)
  | ({ state: "done" | "failed" | "cancelled"; result: PublishResult } & Ended);

/** A run has inputs once it has been prepared, and a checkpoint once its harness has ended. */
type Progress =
  { inputs: RunInputs | null; checkpoint: null } | { inputs: RunInputs; checkpoint: Checkpoint };

/** A run can end before it has inputs, but then it has no candidate. */
export type Ended = { outcome: Outcome } & (WithCandidate | { inputs: RunInputs | null; candidate: null });

export type WithCandidate = { inputs: RunInputs; candidate: Candidate };

export type RunIn<Name extends State["state"]> = Run & { state: Name };

/** A run that has a worker or waits for one. */
export type ActiveRun = RunIn<"queued" | "running">;

/** A run to which nothing more happens until a person acts. */
export type SettledRun = RunIn<"held" | "question" | "done" | "failed" | "cancelled">;

/** A run whose outcome is final. */
export type EndedRun = RunIn<"publishing"> | SettledRun;

export function isActive(run: Run): run is ActiveRun {
  return run.state === "queued" || run.state === "running";
}

export function isSettled(run: Run): run is SettledRun {
  return !isActive(run) && run.state !== "publishing";
}

/** Whether it waits for a person: for a release, or for an answer. */
export function awaitsPerson(run: Run): run is RunIn<"held" | "question"> {
  return run.state === "held" || run.state === "question";
}

/** Whether its branch has moved, and its finished work is being put on top. */
export function isRebasing(
  run: ActiveRun,
): run is ActiveRun & { inputs: RunInputs; checkpoint: Checkpoint & { flow: "rebase" } } {
  return run.checkpoint?.flow === "rebase";
}

/** The run's commits, in whichever state it is. */
export function candidateOf(run: Run): Candidate | null {
  return "checkpoint" in run ? (run.checkpoint?.candidate ?? null) : run.candidate;
}

export const STATES = [
  "queued",
  "running",
  "publishing",
  "held",
  "question",
  "done",
  "failed",
  "cancelled",
] as const;
