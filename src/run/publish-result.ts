import type { FileDiff } from "../text/diff.ts";
import type { PullRequest } from "./inputs.ts";

/** What became of a run's candidate. */
export type PublishResult = { kind: "nothing" } | Pushed | Unpublished | Held;

/** `base` is set for a new pull request that is not for the default branch. */
export type Pushed = { kind: "opened" | "pushed"; pullRequest: PullRequest; head: string; base?: string };

/** The work stays here for good. Without a `reason`, the way the run ended is the reason. */
export type Unpublished = { kind: "unpublished"; reason?: string; supersededBy?: string } & Evidence;

/**
 * The work stays here until a maintainer releases it. With `needsApproval`, the gate held it, and a release
 * approves it. Otherwise something failed, and a release only tries again: with `needsRebase`, from the rebase.
 */
export type Held = { kind: "held"; reason: string; needsApproval: boolean; needsRebase?: boolean } & Evidence;

/** `detail` is an error's text. `paths` caused a hold, and `excerpt` shows them where the patch cannot. */
type Evidence = { detail?: string; patch?: Patch; paths?: string[]; excerpt?: string };

/** Unless `isWhole`, the patch was too long, and `text` only lists the files. */
export type Patch = { text: string; isWhole: boolean };

/** Work that was not pushed, as the dashboard shows it. */
export type KeptChange = {
  /** Its last commit. */
  commit: string;
  /** Whether it was searched for secrets, and has none. Only then can its bundle be downloaded. */
  isClean: boolean;
  /** Its commits and their messages, oldest first. */
  log: string;
  /** The files that caused a hold, and the rest. One with no text was changed by one commit, and changed back by another. */
  causes: FileDiff[];
  others: FileDiff[];
  /** Whether it has still more files. */
  isCut: boolean;
};

/** `signed` has the id of each commit's signed twin. With `hasRef`, the temporary ref may still be on GitHub. */
export type Signing = { signed: Record<string, string>; hasRef: boolean };

export function isPushed(result: PublishResult | null): result is Pushed {
  return result?.kind === "opened" || result?.kind === "pushed";
}

export function isNotPushed(result?: PublishResult | null): result is Unpublished | Held {
  return result?.kind === "unpublished" || result?.kind === "held";
}

export function unpublished(reason?: string, detail?: string): Unpublished {
  return { kind: "unpublished", reason, detail };
}

export function heldForRetry(reason: string, detail?: string): Held {
  return { kind: "held", reason, detail, needsApproval: false };
}
