import type { RestEndpointMethodTypes } from "@octokit/rest";
import { freshBranch, parseBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import { ownOpenPullRequest } from "../github/pull-requests.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { Cancelled, PermanentError } from "../run/errors.ts";
import type { Target } from "../run/inputs.ts";
import type { Thread } from "../run/thread.ts";

type PullRequestData = RestEndpointMethodTypes["pulls"]["get"]["response"]["data"];

/**
 * Where a run starts and where its work goes. Throws `Cancelled` if its thread has been closed since it was requested.
 * An issue is looked up while the mirror is still being fetched.
 */
export async function findTarget(
  familiar: string,
  thread: Thread,
  { octokit, where }: RepoClient,
  fetching: Promise<RepoHandles>,
): Promise<Target> {
  // The delivery that says so may be late, or lost.
  const checkOpen = (state: string) => {
    if (thread.isOpen && state !== "open")
      throw new Cancelled(`The ${thread.kind.replace("_", " ")} was closed.`);
  };

  if (thread.kind === "pull_request") {
    // After the fetch, so that a branch which is gone from the mirror is known to have been merged.
    const handles = await fetching;
    const { data: pull } = await octokit.pulls.get({ ...where, pull_number: thread.number });
    checkOpen(pull.state);
    return pullRequestTarget(pull, handles);
  }
  const [handles, { data: issue }] = await Promise.all([
    fetching,
    octokit.issues.get({ ...where, issue_number: thread.number }),
  ]);
  checkOpen(issue.state);
  return issueTarget(familiar, thread, handles);
}

/** The familiar's open pull request for the issue, or else a fresh branch. */
async function issueTarget(
  familiar: string,
  thread: Thread,
  { client, repository, mirror }: RepoHandles,
): Promise<Target> {
  for (const [branch, start] of mirror.branches) {
    const named = parseBranch(branch);
    if (named?.familiar !== familiar || named.issue !== thread.number) continue;
    const open = await ownOpenPullRequest(client, branch);
    if (!open) continue;
    const { baseBranch, ...pullRequest } = open;
    return {
      kind: "pull_request",
      pullRequest,
      branch,
      start,
      baseBranch,
      baseCommit: mirror.branches.get(baseBranch),
    };
  }

  const baseBranch = repository.defaultBranch;
  const start = mirror.branches.get(baseBranch);
  if (!start)
    throw new PermanentError(
      "The repository is empty. Push a first commit to its default branch, then ask again.",
    );
  const branch = freshBranch(familiar, thread, new Set(mirror.branches.keys()));
  return { kind: "new_pull_request", branch, start, baseBranch, baseCommit: start };
}

function pullRequestTarget(pull: PullRequestData, { repository, mirror }: RepoHandles): Target {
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
    ? { ...position, kind: "pull_request", pullRequest: { number, url: pull.html_url } }
    : { ...position, kind: "patch", reason };
}
