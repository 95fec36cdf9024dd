// Turns the commits that passed the gate into those that are pushed: with our identity, sanitized messages, and within the branch's rules.

import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import type { LfsConversion } from "../git/lfs-conversion.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { commitsUpTo, rewriteCommits, squash } from "../git/rewrite-commits.ts";
import { compilePatterns, withAffix } from "../policy/rule-patterns.ts";
import type { PushRules, Target } from "../run/inputs.ts";
import { successorOf } from "../run/outcome.ts";
import { type Held, heldForRetry } from "../run/publish-result.ts";
import type { EndedRun, WithCandidate } from "../run/run.ts";
import { inlineCode } from "../text/markdown.ts";
import { closingOf } from "./closing.ts";
import { type CommitTextOptions, commitText } from "./render/commit.ts";

/** `published` are the tips of all that GitHub has already. */
type Options = { target: Target; policy: Policy; rules: PushRules; published: string[]; lfs?: LfsConversion };

/** Moves `work.head` to the final commits. Returns why the work must be held, if it cannot meet a rule. */
export async function finalizeCommits(
  run: EndedRun & WithCandidate,
  work: Quarantine,
  { target, policy, rules, published, lfs }: Options,
  { github, redact }: Deps<"github" | "redact">,
): Promise<Held | undefined> {
  const { cwd } = work;
  if (rules.isLinear && (await commitsUpTo(cwd, work.head, [target.start], "--merges")).length > 0) {
    // Squashed, the commits of a merged branch would pass for the run's own.
    if (await hasMergedOthers(work, target.start))
      return heldForRetry(
        `It merges another branch, and GitHub's rules allow no merge commit on ${inlineCode(target.branch)}. A familiar never force-pushes, so a person must rebase it.`,
      );
    work.head = await squash(cwd, target.start, work.head);
  }

  const author = successorOf(run.outcome) ?? run.inputs.signature;
  // GitHub names the App as the author of what it signs.
  const name = rules.isSigned ? (await github.bot()).login : author.name;
  const signature = { ...run.inputs.signature, name };
  const reword = await rewordingFor(rules, {
    signature,
    redact,
    owner: run.repository.owner,
    closes: closingOf(run).closes,
    signsOff: policy["commits.sign_off"],
  });
  work.head = await rewriteCommits(cwd, work.head, {
    signature,
    reword,
    published,
    convertTree: lfs?.convertTree,
  });
  return undefined;
}

async function hasMergedOthers(work: Quarantine, start: string): Promise<boolean> {
  const areKnown = await Promise.all(work.prerequisites.map((commit) => work.isAncestor(commit, start)));
  return areKnown.includes(false);
}

/** Changes as little of a message as the rules require. */
export async function rewordingFor({ messages }: Pick<PushRules, "messages">, options: CommitTextOptions) {
  if (!messages) return (message: string) => commitText(message, options);
  const { patterns, affix, fallback } = messages;
  const isAllowed = await compilePatterns(patterns);
  return (message: string): string => {
    const [subject = "", ...body] = message.split("\n");
    const choices = [
      message,
      ...withAffix(subject, affix).map((affixed) => [affixed, ...body].join("\n")),
      `${fallback}\n\n${message}`,
      ...withAffix(subject, affix),
    ];
    return (
      choices.map((choice) => commitText(choice, options)).find(isAllowed) ?? commitText(fallback, options)
    );
  };
}
