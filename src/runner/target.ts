import type { RestEndpointMethodTypes } from "@octokit/rest";
import type { Policy } from "../config/policy.ts";
import { familiarOfBranch, freshBranch, isBranchFor } from "../git/branch-names.ts";
import type { Mirror } from "../git/mirrors.ts";
import type { RepoClient } from "../github/app.ts";
import { lookUpIssue } from "../github/conversation.ts";
import { ownOpenPullRequest } from "../github/pull-requests.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { lookUpAccess } from "../github/trust.ts";
import { Cancelled, PermanentError, RunFailed } from "../run/errors.ts";
import type { Target } from "../run/inputs.ts";
import { branchTopicOf, threadOf } from "../run/origin.ts";
import { type ActiveRun, candidateOf, isRebasing } from "../run/run.ts";
import { TASKS } from "../run/task.ts";
import { inlineCode } from "../text/markdown.ts";

type PullRequestData = RestEndpointMethodTypes["pulls"]["get"]["response"]["data"];

type Context = { policy: Policy; familiars: { id: string }[]; client: RepoClient };

/**
 * Where a run starts and where its work goes. Throws `Cancelled` if its thread has been closed, locked or removed since it was
 * requested. An issue is looked up while the mirror is still being fetched.
 */
export async function findTarget(
  run: ActiveRun,
  context: Context,
  fetching: Promise<RepoHandles>,
): Promise<Target> {
  const { client } = context;
  const thread = threadOf(run);
  const ownTarget = async (handles: RepoHandles, base?: string) => {
    const based = { ...run, base: run.base ?? base };
    return (await continuedTarget(based, context, handles)) ?? newTarget(based, context, handles);
  };
  if (!thread) return ownTarget(await fetching);

  const { octokit, where } = client;
  // The delivery that says so may be late, or lost.
  const checkOpen = ({ state, locked }: { state: string; locked: boolean }) => {
    const what = thread.kind.replace("_", " ");
    if (thread.isOpen && state !== "open") throw new Cancelled(`The ${what} was closed.`);
    if (locked && !run.checkpoint)
      throw new Cancelled(
        `The ${what} is locked, and an App cannot comment there. Unlock it, and ask again.`,
      );
  };

  if (thread.kind === "pull_request") {
    // After the fetch, so that a branch which is gone from the mirror is known to have been merged.
    const handles = await fetching;
    const { data: pull } = await octokit.pulls.get({ ...where, pull_number: thread.number });
    checkOpen(pull);
    if (isRebasing(run) && run.inputs.target.kind === "new_pull_request") return ownTarget(handles);
    if (pull.merged && TASKS[run.task.kind].changesFiles) {
      // A stacked pull request's base may be gone too.
      const { ref } = pull.base;
      return ownTarget(handles, handles.mirror.branches.has(ref) ? ref : undefined);
    }
    const target = pullRequestTarget(pull, handles, pull.user?.login === (await client.bot()).login);
    return target.isFork ? { ...target, isOutsidersFork: await isByOutsider(pull, handles) } : target;
  }
  const [handles, issue] = await Promise.all([fetching, lookUpIssue(client, thread.number)]);
  if (issue === "deleted" || issue === "transferred") throw new Cancelled(`The issue was ${issue}.`);
  checkOpen(issue);
  return ownTarget(handles);
}

/** A new pull request for the branch of another. */
export function stackedOn({ branch: baseBranch, start }: Target, run: ActiveRun, mirror: Mirror): Target {
  const branch = freshBranch(run.familiar, branchTopicOf(run), new Set(mirror.branches.keys()));
  return { kind: "new_pull_request", branch, start, baseBranch, baseCommit: start };
}

/** Anyone can open a pull request from another person's fork, so the fork's owner counts too. */
async function isByOutsider({ user, head }: PullRequestData, { client, repository }: RepoHandles) {
  const owner = head.repo?.owner;
  const isOthers = owner?.type === "User" && owner.login !== repository.owner;
  for (const login of new Set([user?.login, ...(isOthers ? [owner.login] : [])])) {
    const access = login ? await lookUpAccess(client, repository, login) : undefined;
    if (!access || access.trust === "external") return true;
  }
  return false;
}

/** The base that a run has settled on, by its request or by where its work was built. */
function chosenBaseOf(run: ActiveRun): string | undefined {
  return candidateOf(run)?.baseBranch ?? (isRebasing(run) ? run.inputs.target.baseBranch : run.base);
}

/** The familiar's open pull request for the same issue, schedule or task. One for another base than the run has chosen is a separate matter. */
async function continuedTarget(
  run: ActiveRun,
  { policy, familiars }: Context,
  { client, repository, mirror }: RepoHandles,
): Promise<Target | undefined> {
  const topic = branchTopicOf(run);
  const found: Target[] = [];
  for (const [branch, start] of mirror.branches) {
    if (!isBranchFor(branch, topic) || familiarOfBranch(branch, familiars)?.id !== run.familiar) continue;
    const open = await ownOpenPullRequest(client, branch);
    if (!open) continue;
    const { baseBranch, ...pullRequest } = open;
    const baseCommit = mirror.branches.get(baseBranch);
    found.push({ kind: "pull_request", pullRequest, isOwn: true, branch, start, baseBranch, baseCommit });
  }
  if (isRebasing(run) && run.inputs.target.kind === "pull_request")
    return found.find(({ branch }) => branch === run.inputs.target.branch);
  const chosen = chosenBaseOf(run);
  const onBase = found.find(
    ({ baseBranch }) => baseBranch === (chosen ?? policy.base ?? repository.defaultBranch),
  );
  return onBase ?? (chosen === undefined ? found[0] : undefined);
}

function newTarget(run: ActiveRun, { policy }: Context, { repository, mirror }: RepoHandles): Target {
  const { defaultBranch } = repository;
  const wanted = chosenBaseOf(run) ?? policy.base ?? defaultBranch;
  const wasRenamed = !mirror.branches.has(wanted) && wanted === run.inputs?.brief?.repo.default_branch;
  const baseBranch = wasRenamed ? defaultBranch : wanted;
  const start = mirror.branches.get(baseBranch);
  if (!start && baseBranch === defaultBranch)
    throw new PermanentError(
      "The repository is empty. Push a first commit to its default branch, then ask again.",
    );
  if (!start) {
    const source = baseBranch === policy.base ? " It is `base` in the policy." : "";
    throw new RunFailed(`The repository has no branch ${inlineCode(baseBranch)}.${source}`);
  }
  const branch = freshBranch(run.familiar, branchTopicOf(run), new Set(mirror.branches.keys()));
  return { kind: "new_pull_request", branch, start, baseBranch, baseCommit: start };
}

function pullRequestTarget(
  pull: PullRequestData,
  { repository, mirror }: RepoHandles,
  isOwn: boolean,
): Target {
  const { number } = pull;
  const isOpen = pull.state === "open";
  // A fork that was deleted is null, whatever the types say.
  const isFork = pull.head.repo?.id !== repository.id;
  const tip = isFork || !isOpen ? undefined : mirror.branches.get(pull.head.ref);

  const position = {
    // A fork's branch can have the name of one of ours.
    branch: isFork ? `pull/${number}` : pull.head.ref,
    start: tip ?? mirror.pullHead ?? pull.head.sha,
    baseBranch: pull.base.ref,
    baseCommit: mirror.branches.get(pull.base.ref),
    isFork,
  };
  const reason = isFork
    ? "The pull request comes from a fork, to which an App cannot push."
    : isOpen
      ? "The pull request's branch was deleted."
      : "The pull request is closed.";
  return tip
    ? { ...position, kind: "pull_request", pullRequest: { number, url: pull.html_url }, isOwn }
    : { ...position, kind: "patch", reason };
}
