// Reads the rules for a run's push, and finds out how to meet them. A worker does this before it starts a harness.

import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { firstFree } from "../git/branch-names.ts";
import { git } from "../git/git.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { type BranchRule, mayBypass, readRules, readRulesets } from "../github/rules.ts";
import { adviceOn, isAboutName, objectionOf, patternsOf } from "../policy/branch-rules.ts";
import { compilePatterns, otherBranchNames, subjectAffixes, withAffix } from "../policy/rule-patterns.ts";
import type { PushRules, Signature, Target } from "../run/inputs.ts";
import { issueNumberOf, requestTextOf } from "../run/origin.ts";
import type { Request } from "../run/request.ts";
import { inlineCode } from "../text/markdown.ts";
import { commitSubjectOf, commitText } from "./render/commit.ts";

/** Each costs a request. */
const MAX_NAMES_TRIED = 6;
const RECENT_COMMITS = 50;

type Context = { run: Request; target: Target; policy: Policy; signature: Signature; handles: RepoHandles };

/** `branch` is the target's, or a new name for it. With `objection`, the push would be refused whatever the work is. */
export type PushPlan = { branch: string; rules: PushRules; advice: string[]; objection?: string };

export async function planPush(context: Context, deps: Deps<"github">): Promise<PushPlan> {
  const { run, target, handles } = context;
  const { client, mirror } = handles;
  const { ofBranch, ofBase } = await readRules(client, target.branch, target.baseBranch);
  const first = await planFor(target.branch, { ofBranch, ofBase }, context, deps);
  if (!first.unmet.some(isAboutName)) return first;

  const patterns = patternsOf(first.unmet, "branch_name_pattern");
  const taken = new Set(mirror.branches.keys());
  const names = otherBranchNames(target.branch, patterns, [...taken], requestTextOf(run))
    .map((name) => firstFree(name, taken))
    .filter(await compilePatterns(patterns));
  for (const name of names.slice(0, MAX_NAMES_TRIED)) {
    const plan = await planFor(name, { ofBranch: await readRulesets(client, name), ofBase }, context, deps);
    if (!plan.unmet.some(isAboutName)) return plan;
  }
  return first;
}

async function planFor(
  branch: string,
  { ofBranch, ofBase }: { ofBranch: BranchRule[]; ofBase: BranchRule[] },
  context: Context,
  { github }: Deps<"github">,
): Promise<PushPlan & { unmet: BranchRule[] }> {
  const { target, policy, signature, handles } = context;
  const has = (rules: BranchRule[], type: string) => rules.some((rule) => rule.type === type);
  const sign = policy["commits.sign"];
  // Unsigned commits could be pushed to their own branch, but not merged into a base that requires signatures.
  const isSigned = sign === "auto" ? has([...ofBranch, ...ofBase], "required_signatures") : sign;
  const messages = await planMessages(ofBranch, context);
  const push = {
    branch,
    sign,
    isNew: target.kind === "new_pull_request",
    authorEmail: signature.email,
    committerEmail: isSigned ? `noreply@${github.site.hostname}` : signature.email,
    canMeetMessages: messages !== undefined,
  };

  const binds = async ({ ruleset_id }: BranchRule) =>
    !(ruleset_id && (await mayBypass(handles.client, ruleset_id)));
  const unmet = new Map<BranchRule, string>();
  let isLinear = false;
  for (const rule of ofBranch) {
    const objection = await objectionOf(rule, push);
    if (objection && (await binds(rule))) unmet.set(rule, objection);
    if (rule.type === "required_linear_history") isLinear ||= await binds(rule);
  }
  const reasons = [...new Set(unmet.values())].join("; ");
  return {
    branch,
    rules: { isSigned, isLinear, messages },
    advice: adviceOn(ofBranch, ofBase),
    unmet: [...unmet.keys()],
    objection: reasons
      ? `GitHub's rules forbid a push to the branch ${inlineCode(branch)}: ${reasons}. An admin can change the rule, or put the App on its bypass list.`
      : undefined,
  };
}

/** Looks for a commit message that the rules allow, so that the push never depends on what a harness writes. */
async function planMessages(
  rules: BranchRule[],
  { run, target, policy, signature, handles }: Context,
): Promise<PushRules["messages"]> {
  const patterns = patternsOf(rules, "commit_message_pattern");
  if (patterns.length === 0) return undefined;
  const isAllowed = await compilePatterns(patterns);
  const log = await git(["log", `-${RECENT_COMMITS}`, "--format=%s", target.start], {
    cwd: handles.mirror.path,
  });
  const issue = issueNumberOf(run);
  const affixes = subjectAffixes(patterns, { request: requestTextOf(run), issue, subjects: log.split("\n") });
  const options = {
    signature,
    owner: run.repository.owner,
    signsOff: policy["commits.sign_off"],
    redact: String,
  };

  for (const subject of [commitSubjectOf(run), "Update the code"])
    for (const affix of affixes) {
      const fallback = withAffix(subject, affix).find((message) => isAllowed(commitText(message, options)));
      if (fallback) return { patterns, affix, fallback };
    }
  return undefined;
}
