// What GitHub's branch rules mean for a run: which of them forbid its push, and what its harness should know.

import type { Policy } from "../config/policy.ts";
import type { BranchRule } from "../github/rules.ts";
import type { RulePattern } from "../run/inputs.ts";
import { inlineCode } from "../text/markdown.ts";
import { compilePatterns, describePattern } from "./rule-patterns.ts";

/** The push that a run would make. `canMeetMessages` says that a commit message has been found which the rules allow. */
export type PlannedPush = {
  branch: string;
  isNew: boolean;
  sign: Policy["commits.sign"];
  authorEmail: string;
  committerEmail: string;
  canMeetMessages: boolean;
};

export function patternsOf(rules: BranchRule[], type: string): RulePattern[] {
  return rules.filter((rule) => rule.type === type).map(patternOf);
}

function patternOf({
  parameters: { operator = "contains", pattern = "", negate = false },
}: BranchRule): RulePattern {
  return { operator, pattern, negate };
}

/** Whether another name for the branch could get past a rule. */
export function isAboutName({ type }: BranchRule): boolean {
  return type === "creation" || type === "branch_name_pattern";
}

/** Why a rule forbids a push, if it does. A rule that we do not know is left to GitHub. */
export async function objectionOf(rule: BranchRule, push: PlannedPush): Promise<string | undefined> {
  const { isNew } = push;
  const pattern = patternOf(rule);
  const unlessMatched = async (what: string, text: string) =>
    (await compilePatterns([pattern]))(text)
      ? undefined
      : `${what} ${describePattern(pattern)}, and ${inlineCode(text)} does not comply`;

  switch (rule.type) {
    case "creation":
      return isNew ? "it may not be created" : undefined;
    case "update":
      return isNew ? undefined : "it may not be updated";
    case "pull_request":
    case "merge_queue":
      return isNew ? undefined : "it takes changes only through pull requests";
    case "required_status_checks":
      return isNew && rule.parameters.do_not_enforce_on_create
        ? undefined
        : "checks must pass before a commit is pushed to it";
    case "required_signatures":
      return push.sign === false
        ? "its commits must be signed, and `commits.sign` is false in the policy"
        : undefined;
    case "branch_name_pattern":
      return isNew ? unlessMatched("its name", push.branch) : undefined;
    case "commit_author_email_pattern":
      return unlessMatched("an author's address", push.authorEmail);
    case "committer_email_pattern":
      return unlessMatched("a committer's address", push.committerEmail);
    case "commit_message_pattern":
      return push.canMeetMessages
        ? undefined
        : `commit messages ${describePattern(pattern)}. If that needs a ticket's key, put it in the request`;
    default:
      return undefined;
  }
}

/** What a harness is told of the rules. Those of the base only matter for commit messages, which are merged into it. */
export function adviceOn(ofBranch: BranchRule[], ofBase: BranchRule[]): string[] {
  const messages = patternsOf([...ofBranch, ...ofBase], "commit_message_pattern").map(
    (pattern) => `Commit messages and the title ${describePattern(pattern)}.`,
  );
  const others = ofBranch.flatMap(({ type, parameters }) => {
    const forbidden = parameters.restricted_file_paths ?? parameters.restricted_file_extensions;
    if (forbidden) return `These files cannot be pushed: ${forbidden.map(inlineCode).join(", ")}.`;
    if (parameters.max_file_size) return `No file may be larger than ${parameters.max_file_size} MB.`;
    if (parameters.max_file_path_length)
      return `No path may be longer than ${parameters.max_file_path_length} characters.`;
    return type === "required_linear_history"
      ? "The branch takes no merge commits, so do not merge another into it."
      : [];
  });
  return [...new Set([...messages, ...others])];
}
