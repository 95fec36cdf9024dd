import type { Severity } from "../config/policy.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import type { Evidence, Picture } from "./evidence.ts";

const DETAIL_QUOTED = 500;

/** What a run produced. */
export type Outcome = Verdict &
  Work &
  Report & {
    memory?: MemoryReport;
    /** Set if the run was asked for something else, and its harness answered with a review. */
    isReview?: true;
    /** What became of the harness's `closes`. Runs of older releases have none. */
    closing?: Closing;
    /** The files that the harness had changed, and that are not in its commits. */
    leftOut?: string[];
    /** Of the commit that the work ends with. It is missing if the run did not get to finished work. */
    verification?: Verification;
    /** What the tests showed in that verification. Runs of older releases have none. */
    evidence?: Evidence;
    pictures?: Picture[];
    repairs?: number;
    /** Set once the harness has been asked to restore or explain the tests that it removed or weakened. */
    wasAskedToRestore?: true;
    /** When `verify` passed: what the change's tests do without the change. */
    proof?: Proof;
    /** The same for this run's own commits, if they are only a part of a pull request. */
    ownProof?: { verdict: Proof["verdict"]; fixed: string[] };
    secondOpinion?: SecondOpinion;
    /** Set if a familiar's successor took over. The rest of the outcome is that of the attempt with the index `chosen`. */
    escalation?: { attempts: (Author & { ending: AttemptEnding; cause?: string })[]; chosen: number };
    /** Set if the last request to the model failed through no fault of the harness, as in an outage. */
    providerTrouble?: string;
    /** The ids of the later requests that the harness took in while it worked. */
    steered?: string[];
    usage?: Usage;
    blockedHosts?: BlockedHost[];
    durationMs?: number;
  };

/**
 * - `pending`: `verify` is due. Saved work says this, so it is truthful wherever the run is cut short.
 * - `interrupted`: an error stopped it. Like `pending`, this makes the gate hold the work.
 * - `no commands`: the policy has none.
 * - `inconclusive`: it cannot run, or ran out of time. `reason` names the fix.
 */
export type Verification =
  | { kind: "pending" | "no commands" }
  | { kind: "interrupted" | "inconclusive"; reason: string; results?: CommandResult[] }
  | { kind: "passed"; results: CommandResult[] }
  | { kind: "failed"; results: CommandResult[]; onBase?: OnBase };

/** Which of the failing commands fail without the change too. */
export type OnBase = { commit: string; failing: string[] };

/**
 * - `proven`: with the code as the commit `base` has it, some test fails each time, as in `failure`.
 * - `unproven`: they pass there too.
 * - `no_tests`: the change adds or changes none.
 * - `unknown`: nothing was shown, for `reason`.
 */
export type Proof =
  | { verdict: "proven"; base: string; failure: CommandResult }
  | { verdict: "unproven"; base: string; isOnlyTests?: true }
  | { verdict: "no_tests" }
  | { verdict: "unknown"; reason: string };

/**
 * What the familiar `by` found in the work. `sentBack` counts the findings of a first review that got a round of repair.
 * Unless it is `reviewed`, `findings` are of the work as it was before that round.
 */
export type SecondOpinion = {
  by: string;
  status: "pending" | "reviewed" | "failed";
  findings: Finding[];
  sentBack?: number;
  reason?: string;
};

/** A familiar, as it was configured when it worked. */
export type Author = { familiar: string; name: string; harness: string; model?: string };

export type AttemptEnding =
  "done" | "removes tests" | "fails verify" | "not checked" | "no change" | "question" | "failed";

/** How a run ended. `text` is the harness's last message, in Markdown. */
export type Verdict = { text: string } & (
  | { status: "done" | "partial" | "question" }
  | ({ status: "failed" | "cancelled"; isAtLimit?: boolean } & Failure)
);

/**
 * `cause` is a sentence of ours. `detail` is a program's output or an error's message, shown as code. With `isLog`, it is
 * the end of a harness's output. That can hold memory, so only those who may read the run's log are shown it.
 */
export type Failure = { cause: string; detail?: string; isLog?: true };

/** With `hasWork`, there are commits. `withheld` is a reason never to push them, and `notes` are for the thread. */
export type Work = { hasWork: boolean; withheld?: string; notes?: string[] };

/** What a harness can say besides its last message. */
export type Report = {
  /** For the pull request. */
  title?: string;
  description?: string;
  /** For the commit of what it left uncommitted. By default, the title. */
  subject?: string;
  /** Whether its work is to be a pull request of its own, on top of the one on which it was asked for. */
  separate?: boolean;
  /** The issues that it says its work resolves. */
  closes?: number[];
  /** The issues that a pull request which exists is no longer to close. */
  keepOpen?: number[];
  /** Whether it took the request for one for a review, and for nothing else. */
  review?: boolean;
  replies?: { comment_id: number; body: string }[];
  findings?: Finding[];
};

/** The issues that a pull request is to close, and those that it is only to refer to. */
export type Closing = { closes: number[]; refs: number[] };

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

/** `job` is set for a step of a workflow. With `isSetup`, the command prepares for the checks, and is not one of them. */
export type CommandResult = {
  command: string;
  code: number;
  timedOut: boolean;
  output: string;
  job?: string;
  isSetup?: boolean;
};

export type Tokens = { input: number; output: number; cacheRead: number; cacheWrite: number };

/** As the gateway counted it. `tokens` is what the limit is measured against. */
export type Usage = Tokens & { requests: number; tokens: number; cost?: number; isEstimate: boolean };

export type BlockedHost = { host: string; setting: "network.setup" | "network.run"; isPrivate: boolean };

/** What a harness says about memory: what it proposes to remember, and the keys that it read. */
export type MemoryClaims = {
  proposed: { key: string; text: string; scope?: string; files?: string[] }[];
  read: string[];
};

/** What became of a run's claims. It holds no entry's text, so that `forget` has only one place to erase. */
export type MemoryReport = {
  proposals: { verdict: string; pendingId?: string }[];
  /** Denied keys that the harness says it read. */
  deniedReads: string[];
  /** Why proposals were dropped unread. */
  notes: string[];
};

/** A line of a run's log: a stage that began, or what the harness said, did, got back or used. */
export type LogEvent = { type: "stage" | "text" | "tool" | "result" | "usage" | "output"; text: string };

export function failure(cause: string, detail?: string): Verdict & { status: "failed" } {
  return { status: "failed", text: "", cause, detail };
}

export function failureWithLog(cause: string, log: string): Verdict & { status: "failed" } {
  return { ...failure(cause, log), isLog: true };
}

export function hasPassed({ code, timedOut }: CommandResult): boolean {
  return code === 0 && !timedOut;
}

export function describeExit({ code, timedOut }: CommandResult): string {
  return timedOut ? "stopped at the time limit" : `exit ${code}`;
}

export function resultsOf(verification: Verification | undefined): CommandResult[] {
  return (verification && "results" in verification && verification.results) || [];
}

export function hasFailedVerify({ verification }: Outcome): boolean {
  return verification?.kind === "failed";
}

export function wasVerifyCutShort({ verification }: Outcome): boolean {
  return verification?.kind === "pending" || verification?.kind === "interrupted";
}

/** Why work that should have been verified was not. */
export function whyNotVerified({ verification }: Outcome): string | undefined {
  if (verification?.kind === "pending") return "The run ended before `verify` did.";
  return verification && "reason" in verification ? verification.reason : undefined;
}

/** Whether the harness got to the end of its turn, as opposed to failing, being cancelled or asking a question. */
export function isComplete({ status }: Outcome): boolean {
  return status === "done" || status === "partial";
}

/** Whether the way a run ended lets its work be published. Work that was stopped at a limit can be released. */
export function isPublishable(outcome: Outcome): boolean {
  return isComplete(outcome) || (outcome.status === "failed" && outcome.isAtLimit === true);
}

/** The successor whose work the outcome is, if it is not that of the run's own familiar. */
export function successorOf({ escalation }: Partial<Outcome>): Author | undefined {
  return escalation?.chosen ? escalation.attempts[escalation.chosen] : undefined;
}

export function withNotes(outcome: Outcome, ...notes: string[]): Outcome {
  return { ...outcome, notes: [...new Set([...(outcome.notes ?? []), ...notes])] };
}

/** The outcome of a run that something has stopped for good. An outcome that was `saved` earlier is kept, and notes the failure. */
export function afterFailure(saved: Outcome | undefined, { cause, detail }: Failure): Outcome {
  if (!saved) return { ...failure(cause, detail), hasWork: false };
  const why = [cause, detail && inlineCode(cut(detail.replace(/\s+/g, " ").trim(), DETAIL_QUOTED))]
    .filter(Boolean)
    .join(" ");
  if (wasVerifyCutShort(saved)) return { ...saved, verification: { kind: "interrupted", reason: why } };
  return withNotes(saved, `A later step did not finish. ${why}`);
}
