import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import type { LfsConversion } from "../git/lfs-conversion.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { httpStatusOf } from "../github/errors.ts";
import { pullRequestWrite } from "../github/pull-requests.ts";
import type { Repository } from "../github/repositories.ts";
import { messageOf } from "../host/errors.ts";
import { classify, Interrupted } from "../run/errors.ts";
import type { Target } from "../run/inputs.ts";
import { hasFailedVerify } from "../run/outcome.ts";
import {
  type Held,
  heldForRetry,
  type PublishResult,
  type Unpublished,
  unpublished,
} from "../run/publish-result.ts";
import type { EndedRun } from "../run/run.ts";
import { inlineCode } from "../text/markdown.ts";
import { uploadLfsObjects } from "./lfs-upload.ts";
import { bylineOf } from "./progress.ts";
import { withFileLinks } from "./render/file-links.ts";
import { pullRequestText } from "./render/pull-request.ts";

/** Work that has passed the gate. `tip` is where its branch is now, if that exists. */
type Passed = {
  run: EndedRun;
  policy: Policy;
  target: Target;
  repository: Repository;
  work: Quarantine;
  tip?: string;
  hasWorkflows: boolean;
  lfs?: LfsConversion;
};

/** The branch has moved since the run started, so the work must be rebased. */
export type Moved = { kind: "moved" };

type PushDeps = Deps<"config" | "env" | "github" | "store" | "mirrors">;

const NO_WORKFLOWS =
  "It changes a workflow, and the App has not been granted the `workflows` permission. Apply the patch yourself, or have an admin grant it and release again.";

/** Pushes the work, unless an earlier try has, and opens its pull request if it needs one. */
export async function deliver(passed: Passed, deps: PushDeps): Promise<PublishResult | Moved> {
  const { target, work, tip } = passed;
  const wasPushed = tip !== undefined && (await work.isAncestor(work.head, tip));
  const obstacle = wasPushed ? undefined : await push(passed, deps);
  if (obstacle) return obstacle;
  if (target.kind === "pull_request")
    return { kind: "pushed", pullRequest: target.pullRequest, head: work.head };
  return openPullRequest(passed, deps);
}

/** Returns what kept the work from being pushed, if anything did. */
async function push(
  { run, target, repository, work, tip, hasWorkflows, lfs }: Passed,
  { github, store, mirrors }: PushDeps,
): Promise<Unpublished | Held | Moved | undefined> {
  const cancellation = await store.inboxes.cancellationOf(run);
  if (cancellation !== undefined) return unpublished(cancellation);

  if (target.kind === "pull_request") {
    const { octokit, where } = github.client(repository);
    const { data } = await octokit.pulls.get({ ...where, pull_number: target.pullRequest.number });
    if (data.state !== "open")
      return unpublished(
        `The pull request was ${data.merged ? "merged" : "closed"} before this could be pushed.`,
      );
    if (tip === undefined)
      return unpublished(`Someone deleted the branch ${inlineCode(target.branch)} during the run.`);
  }

  const remote = await github
    .remote(repository, repository.cloneUrl, hasWorkflows ? "push workflows" : "push")
    .catch((error) => {
      if (!hasWorkflows || httpStatusOf(error) !== 422) throw error;
    });
  if (!remote) return heldForRetry(NO_WORKFLOWS);
  const lfsObstacle = lfs && (await uploadLfsObjects(lfs, work, remote));
  if (lfsObstacle) return lfsObstacle;

  const expected = target.kind === "pull_request" ? target.start : undefined;
  const result = await mirrors.push(repository.id, async () => {
    if (!(await store.runs.isCurrent(run))) throw new Interrupted("Another worker has published the run.");
    return work.push(remote, target.branch, expected);
  });
  if (result.kind === "rejected") return heldForRetry("GitHub rejected the push.", result.detail);
  return result.kind === "moved" ? result : undefined;
}

async function openPullRequest(
  { run, policy, target, repository, work }: Passed,
  deps: PushDeps,
): Promise<PublishResult> {
  const { outcome } = run;
  const marker = `${run.id}:pull-request`;
  const text = pullRequestText(withFileLinks(run, work.head), bylineOf(run, deps), work.head);
  const isInDoubt =
    outcome.status !== "done" ||
    hasFailedVerify(outcome) ||
    Boolean(outcome.unverified ?? outcome.verifySkipped);
  const fields = {
    marker,
    ...text,
    head: target.branch,
    base: target.baseBranch,
    draft: policy.draft || isInDoubt,
  };
  try {
    const { id, url } = await deps.store.writes.once(
      marker,
      pullRequestWrite(deps.github.client(repository), fields),
    );
    return { kind: "opened", pullRequest: { number: id, url }, head: work.head };
  } catch (error) {
    if (classify(error) !== "fail") throw error;
    const reason = `It is on the branch ${inlineCode(target.branch)}, but GitHub refused the pull request.`;
    return heldForRetry(reason, messageOf(error));
  }
}
