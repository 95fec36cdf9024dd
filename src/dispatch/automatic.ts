// Runs that nobody asks for. Where the policy does not want one, or cannot be read, nothing is said.

import { millisecondsOf } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { familiarOfBranch } from "../git/branch-names.ts";
import { failedChecks, isAmong } from "../github/failed-checks.ts";
import { ownOpenPullRequest, readPullRequest } from "../github/pull-requests.ts";
import { markerOf } from "../github/writes.ts";
import { FULL_ACCESS, SCHEDULED_ACCESS } from "../run/access.ts";
import { isSettled, type Run } from "../run/run.ts";
import { threadKey } from "../run/thread.ts";
import type { CheckTrigger, ThreadTrigger } from "../run/trigger.ts";
import { accessOfAuthor, hasHadAllReviews } from "./bots.ts";
import { policyOrRefusal } from "./replies.ts";
import { submit } from "./requests.ts";

type Failure = Extract<CheckTrigger["event"], { kind: "check failed" }>;

/** Each push is looked at again after a wait. By then, only the last of a burst is still the head. */
export async function scheduleReview(trigger: ThreadTrigger, commit: string, deps: Deps): Promise<void> {
  if (trigger.thread.author?.login === (await deps.github.bot()).login) return;
  const effective = await policyOrRefusal(trigger.thread.repo, deps);
  if (typeof effective === "string" || !effective.policy["review.auto"]) return;
  const later: ThreadTrigger = {
    ...trigger,
    delivery: `${trigger.delivery}-review`,
    event: { kind: "review due", commit },
  };
  await deps.store.queues.addTrigger(later, millisecondsOf(effective.policy["review.wait"]));
}

export async function startReview(
  { thread: { repo, number }, moment }: ThreadTrigger,
  commit: string,
  deps: Deps,
): Promise<void> {
  const client = deps.github.client(repo);
  const [familiar] = deps.config.familiars;
  const { thread, head, isDraft } = await readPullRequest(client, repo, number);
  if (!familiar || !thread.author || !thread.isOpen || isDraft) return;
  // A person's later push gets a review of its own, but a bot's does not.
  if (head !== commit && head !== (await deps.store.botPushes.get(threadKey(thread)))) return;

  if ((await deps.store.inboxes.allRuns(threadKey(thread))).some((run) => isRequestedReview(run, head)))
    return;

  const actor = thread.author.login;
  const effective = await policyOrRefusal(repo, deps);
  if (typeof effective === "string" || !effective.policy["review.auto"]) return;
  const access = await accessOfAuthor(thread, effective, deps);
  if (!access || (thread.author.isBot && (await hasHadAllReviews(thread, deps)))) return;
  const intent = {
    kind: "run",
    familiar,
    source: `review of ${head}`,
    task: { kind: "review", words: "" },
  } as const;
  await submit(intent, { actor, actorKind: "system", access, moment, thread }, deps);
}

/** Whether a person has asked for a review that covers `head`, or will. */
function isRequestedReview(run: Run, head: string): boolean {
  const isUsable = !isSettled(run) || run.state === "done";
  const covers = (run.inputs?.target.start ?? head) === head;
  return run.task.kind === "review" && run.actorKind !== "system" && isUsable && covers;
}

/** Checks a pull request's new head. What a familiar has pushed was checked already. */
export async function startCheck(
  { thread, moment, actor: pusher }: ThreadTrigger,
  commit: string,
  deps: Deps,
): Promise<void> {
  const [familiar] = deps.config.familiars;
  if (!familiar || !thread.author || !thread.isOpen || pusher === (await deps.github.bot()).login) return;
  const effective = await policyOrRefusal(thread.repo, deps);
  if (typeof effective === "string" || !effective.policy.verify_pull_requests) return;
  const access = await accessOfAuthor(thread, effective, deps);
  const intent = {
    kind: "run",
    familiar,
    source: `check of ${commit}`,
    task: { kind: "verify", words: "" },
  } as const;
  if (access)
    await submit(intent, { actor: thread.author.login, actorKind: "system", access, moment, thread }, deps);
}

/** Starts a run to fix a failing check on a familiar's own pull request. Checks that fail during that run start no other. */
export async function startCheckFix(
  { repo, moment, delivery }: CheckTrigger,
  failure: Failure,
  deps: Deps,
): Promise<void> {
  const client = deps.github.client(repo);
  const familiar = familiarOfBranch(failure.branch, deps.config.familiars);
  const bot = await client.bot();
  if (!familiar || failure.appId === bot.appId) return;

  const number = failure.pullNumber ?? (await ownOpenPullRequest(client, failure.branch))?.number;
  if (number === undefined) return;
  const { thread, head, base } = await readPullRequest(client, repo, number);
  if (thread.author?.login !== bot.login || !thread.isOpen || head !== failure.commit) return;
  const effective = await policyOrRefusal(repo, deps);
  if (typeof effective === "string" || !effective.policy.enabled || !effective.policy.fix_checks) return;
  const onBase = await failedChecks(deps.github, repo, `heads/${base}`);
  if (await isAmong(failure, onBase, deps.github, repo)) return;

  // The fix has no more trust than the run that opened the pull request.
  const opener = await deps.store.runs.get(markerOf(thread.body)?.replace(/:.*/, "") ?? "");
  const access = opener?.access.trust === "maintainer" ? FULL_ACCESS : SCHEDULED_ACCESS;
  const intent = {
    kind: "run",
    familiar,
    source: `delivery ${delivery}`,
    task: { kind: "fix_checks", words: "" },
  } as const;
  await submit(intent, { actor: "familiard", actorKind: "system", access, moment, thread }, deps);
}
