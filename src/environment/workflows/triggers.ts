// Whether a pull request would start a workflow, and what its expressions would then see.

import { RE2JS } from "re2js";
import type { Contexts } from "./expressions.ts";
import type { Workflow, WorkflowEvent } from "./schema.ts";

/** With `ignores`, these are the workflow's `paths-ignore`. */
export type PathFilter = { patterns: string[]; ignores: boolean };

/** `branch` is the one that work is for. */
export type Origin = { repository: string; branch: string };

export type Trigger = { isPullRequest: boolean; github: Contexts; paths?: PathFilter };

/** Where the work comes from, as far as a workflow can tell. */
export const FORK = "familiard/fork";
const WORK_BRANCH = "familiard/work";
const MAX_PATTERNS = 200;

export function triggerOf({ on }: Workflow, origin: Origin): Trigger | undefined {
  const { pull_request: pullRequest, push } = on;
  // In a terminal, the branch may be any that happens to be checked out.
  const isForBase = (event: WorkflowEvent) =>
    [origin.branch, "main", "master"].some((name) => hasBranch(event, name));
  const onOpening = pullRequest?.types?.some((type) => ["opened", "synchronize"].includes(type)) ?? true;
  if (pullRequest && onOpening && isForBase(pullRequest))
    return { isPullRequest: true, github: pullRequestContext(origin), paths: pathFilterOf(pullRequest) };

  const isOnlyForTags =
    (push?.tags ?? push?.["tags-ignore"]) && !push?.branches && !push?.["branches-ignore"];
  if (!push || isOnlyForTags) return undefined;
  // A pull request's branch is pushed too.
  const isPullRequest = hasBranch(push, WORK_BRANCH);
  if (!isPullRequest && !isForBase(push)) return undefined;
  const github = pushContext(origin, isPullRequest ? WORK_BRANCH : origin.branch);
  return { isPullRequest, github, paths: pathFilterOf(push) };
}

export function isStartedBy(changed: string[], filter: PathFilter | undefined): boolean {
  if (!filter) return true;
  const matches = matcherOf(filter.patterns);
  return changed.some((path) => matches(path) !== filter.ignores);
}

export function pushContext({ repository, branch: base }: Origin, branch = base): Contexts {
  return {
    repository,
    repository_owner: repository.split("/")[0],
    actor: "familiard",
    event_name: "push",
    ref: `refs/heads/${branch}`,
    ref_name: branch,
    ref_type: "branch",
    sha: "HEAD",
    run_id: "1",
    run_number: "1",
    run_attempt: "1",
    event: {
      repository: {
        full_name: repository,
        name: repository.split("/")[1],
        default_branch: base,
        fork: false,
      },
    },
  };
}

/** As from a fork, since such a pull request has no secrets either, and workflows are written to allow for that. */
function pullRequestContext(origin: Origin): Contexts {
  const { repository, branch } = origin;
  const pullRequest = {
    number: 1,
    draft: false,
    base: { ref: branch, sha: `origin/${branch}`, repo: { full_name: repository } },
    head: { ref: WORK_BRANCH, sha: "HEAD", repo: { full_name: FORK, fork: true } },
  };
  const { event, ...common } = pushContext(origin);
  return {
    ...common,
    event_name: "pull_request",
    ref: "refs/pull/1/merge",
    ref_name: "1/merge",
    base_ref: branch,
    head_ref: WORK_BRANCH,
    event: Object.assign({ action: "opened", number: 1, pull_request: pullRequest }, event),
  };
}

function hasBranch({ branches, "branches-ignore": ignored = [] }: WorkflowEvent, name: string): boolean {
  return branches ? matcherOf(branches)(name) : !matcherOf(ignored)(name);
}

function pathFilterOf({ paths, "paths-ignore": ignored }: WorkflowEvent): PathFilter | undefined {
  const patterns = paths ?? ignored;
  return patterns && patterns.length <= MAX_PATTERNS ? { patterns, ignores: !paths } : undefined;
}

/** In GitHub's patterns, `?` and `+` repeat the character before them, and the last pattern that matches decides. */
function matcherOf(patterns: string[]): (name: string) => boolean {
  const WILDCARDS: Record<string, string> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*" };
  const compiled = patterns.slice(0, MAX_PATTERNS).map((pattern) => {
    const source = pattern
      .replace(/^!/, "")
      .replace(
        /\*\*\/?|\*|(?<=\w)[?+]|\[[a-z\d-]+\]\+?|\W/gi,
        (token) => WILDCARDS[token] ?? (/^([?+]|\[.+)$/.test(token) ? token : RE2JS.quote(token)),
      );
    return { isNegated: pattern.startsWith("!"), regexp: compileOrQuote(source, pattern) };
  });
  return (name) => compiled.findLast(({ regexp }) => regexp.matches(name))?.isNegated === false;
}

function compileOrQuote(source: string, pattern: string): RE2JS {
  try {
    return RE2JS.compile(source);
  } catch {
    return RE2JS.compile(RE2JS.quote(pattern));
  }
}
