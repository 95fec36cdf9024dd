import type { Policy } from "../config/policy.ts";
import type { Trust } from "./access.ts";
import type { Brief } from "./brief.ts";

/** What a run was given to work with. The gate judges its work by these. */
export type RunInputs = {
  target: Target;
  policy: Policy;
  sources: Source[];
  /** A check has neither. */
  brief?: Brief;
  harness?: string;
  model?: string;
  signature: Signature;
  /** Missing for a run that can push nothing, and for the oldest runs. */
  rules?: PushRules;
  /** The keys in its `memory.md`, and how many entries did not fit. */
  recalled?: { keys: string[]; leftOut: number; stale?: string[] };
};

/** Where a run starts in git, and where its work should go. */
export type Target = {
  branch: string;
  /** The commit that the run starts on. */
  start: string;
  /** The branch that the work is meant to be merged into. */
  baseBranch: string;
  /** Where that branch was when the run started. */
  baseCommit?: string;
  isFork?: boolean;
  /** Whether the fork, or its pull request, is an outsider's. */
  isOutsidersFork?: boolean;
} & (
  | { kind: "new_pull_request" }
  /** With `isOwn`, a familiar opened it. */
  | { kind: "pull_request"; pullRequest: PullRequest; isOwn?: boolean }
  /** There is no branch to push to, so the work can only be offered as a patch. */
  | { kind: "patch"; reason: string }
);

export type PullRequest = { number: number; url: string };

/** Who wrote a piece of text that a run read. The bot of an installed App is not an outsider. */
export type Source = {
  what: string;
  author: string;
  trust: Trust | "bot";
  /** Only for an outsider's text: its hash, and whether a maintainer has released work that read it. */
  digest?: string;
  isVouched?: boolean;
};

/** The author of a run's commits. `trailer` names the requester as their co-author. */
export type Signature = { name: string; email: string; trailer?: string };

/** As git writes an author. */
export function identityOf({ name, email }: Signature): string {
  return `${name.replace(/[<>\n]/g, "")} <${email}>`;
}

/** What a run's commits must be like, by the policy and by GitHub's rules for their branch. */
export type PushRules = {
  isSigned: boolean;
  isLinear: boolean;
  /** With `affix`, a subject is likely to match `patterns`. `fallback` is a whole message that does. */
  messages?: { patterns: RulePattern[]; affix: Affix; fallback: string };
};

export type RulePattern = { operator: string; pattern: string; negate: boolean };

export type Affix = { before: string; after: string };

export function distinctSources(sources: Source[]): Source[] {
  const byIdentity = new Map(sources.map((each) => [each.digest ?? `${each.what} ${each.author}`, each]));
  return [...byIdentity.values()];
}
