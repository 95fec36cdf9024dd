import type { Severity } from "../config/policy.ts";

/** What a run produced. */
export type Outcome = Verdict &
  Work &
  Report & {
    /** Where its commits are stored, and the commit that they build on. */
    work?: { bundle: string; start: string };
    memory?: MemoryReport;
    /** The result of each `verify` command, on the commit that the work ends with. */
    verification?: CommandResult[];
    repairs?: number;
    usage?: Usage;
    blockedHosts?: BlockedHost[];
    durationMs?: number;
  };

/** How a run ended. `text` is what the harness had to say, in Markdown. */
export type Verdict = { text: string } & (
  | { status: "done" | "partial" | "question" }
  | { status: "failed" | "cancelled"; cause: string; detail?: string; isAtLimit?: boolean }
);

/** With `hasWork`, there is a git bundle. `withheld` is a reason not to push it, and `notes` are for the thread. */
export type Work = { hasWork: boolean; withheld?: string; notes?: string[] };

/** What a harness can say besides its last message. */
export type Report = {
  title?: string;
  replies?: { comment_id: number; body: string }[];
  findings?: Finding[];
};

/** `suggestion` replaces the lines from `start_line`, or else only `line`, to `line`. */
export type Finding = {
  severity: Severity;
  file: string;
  line?: number | null;
  start_line?: number | null;
  title: string;
  body: string;
  recommendation?: string | null;
  suggestion?: string | null;
  /** The text of its line, and whether GitHub takes a comment there. Both come from git. */
  code?: string;
  isInDiff?: boolean;
};

export type CommandResult = { command: string; code: number; timedOut: boolean; output: string };

export type Tokens = { input: number; output: number; cacheRead: number; cacheWrite: number };

/** As the gateway counted it. `tokens` is what the limit is measured against. */
export type Usage = Tokens & { requests: number; tokens: number; cost?: number; isEstimate: boolean };

export type BlockedHost = { host: string; setting: "network.setup" | "network.run"; isPrivate: boolean };

/** What a harness says about memory. */
export type MemoryClaims = { proposed: { key: string; text: string; scope?: string }[]; read: string[] };

/** What became of what a run said about memory. It holds no entry's text, so that `forget` has one place to erase. */
export type MemoryReport = {
  proposals: { verdict: string; pendingId?: string }[];
  /** Denied keys that the harness says it read. */
  deniedReads: string[];
  /** Why proposals were dropped unread. */
  notes: string[];
};

/** A line of a run's log: a stage of ours, or what the harness said, did or counted. */
export type RunEvent = { type: "stage" | "text" | "tool" | "usage" | "output"; text: string };

export function failure(cause: string, detail?: string): Verdict & { status: "failed" } {
  return { status: "failed", text: "", cause, detail };
}

export function hasPassed({ code, timedOut }: CommandResult): boolean {
  return code === 0 && !timedOut;
}

export function describeExit({ code, timedOut }: CommandResult): string {
  return timedOut ? "stopped at the time limit" : `exit ${code}`;
}
