import { freshBranch, parseBranch } from "../git/branch-names.ts";
import { ownOpenPullRequest } from "../github/pull-requests.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { PermanentError } from "../run/errors.ts";
import type { Request, Target } from "../run/run.ts";

/** Where a run starts and where its work goes, and whether its thread is still open. */
export async function findTarget(
  request: Request,
  place: RepoHandles,
): Promise<{ target: Target; isOpen: boolean }> {
  const { octokit, where } = place.client;
  const { kind, number } = request.thread;
  if (kind === "pull_request") return pullRequestTarget(number, place);

  const { data: issue } = await octokit.issues.get({ ...where, issue_number: number });
  return { target: await issueTarget(request, place), isOpen: issue.state === "open" };
}

/** The familiar's open pull request for the issue, or else a fresh branch. */
async function issueTarget(
  { familiar, thread }: Request,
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

async function pullRequestTarget(number: number, { client, repository, mirror }: RepoHandles) {
  const { data: pull } = await client.octokit.pulls.get({ ...client.where, pull_number: number });
  const isOpen = pull.state === "open";
  // A fork that was deleted is null, whatever the types say.
  const isFork = pull.head.repo?.id !== repository.id;
  const tip = isFork || !isOpen ? undefined : mirror.branches.get(pull.head.ref);

  const place = {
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
  const target: Target = tip
    ? { ...place, kind: "pull_request", pullRequest: { number, url: pull.html_url } }
    : { ...place, kind: "patch", reason };
  return { target, isOpen };
}
