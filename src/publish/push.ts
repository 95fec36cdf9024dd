import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import type { LfsConversion } from "../git/lfs-conversion.ts";
import type { Mirror } from "../git/mirrors.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { httpStatusOf } from "../github/errors.ts";
import { pullRequestWrite } from "../github/pull-requests.ts";
import type { Repository } from "../github/repositories.ts";
import { messageOf } from "../host/errors.ts";
import { classify, Interrupted } from "../run/errors.ts";
import type { PushRules, Target } from "../run/inputs.ts";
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
import { opensAsDraft } from "./readiness.ts";
import { withFileLinks } from "./render/file-links.ts";
import { NOBODY } from "./render/ledger.ts";
import { pullRequestText } from "./render/pull-request.ts";
import { signCommits, signedHeadOf } from "./signing.ts";

/** Work that has passed the gate. */
type Passed = {
  run: EndedRun;
  policy: Policy;
  rules: PushRules;
  target: Target;
  repository: Repository;
  work: Quarantine;
  mirror: Mirror;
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
  const { run, target, work, mirror } = passed;
  const tip = mirror.branches.get(target.branch);
  const signed = tip && (await signedHeadOf(run, work.head, deps));
  if (signed && (await work.isAncestor(signed, tip))) work.head = signed;
  const wasPushed = tip !== undefined && (await work.isAncestor(work.head, tip));
  const obstacle = wasPushed ? undefined : await push(passed, deps);
  if (obstacle) return obstacle;
  if (target.kind === "pull_request")
    return { kind: "pushed", pullRequest: target.pullRequest, head: work.head };
  return openPullRequest(passed, deps);
}

/** Returns what kept the work from being pushed, if anything did. */
async function push(passed: Passed, deps: PushDeps): Promise<Unpublished | Held | Moved | undefined> {
  const { run, rules, target, repository, work, mirror, hasWorkflows, lfs } = passed;
  const { github, store, mirrors } = deps;
  const tip = mirror.branches.get(target.branch);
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
  if (rules.isSigned) {
    // Nothing is signed for a push that is known to fail.
    if (tip !== expected) return { kind: "moved" };
    const published = [target.start, ...mirror.branches.values()];
    const obstacle = await signCommits(run, work, { repository, remote, published }, deps);
    if (obstacle) return obstacle.kind === "rejected" ? afterRejection(obstacle.detail, passed) : obstacle;
  }

  const result = await mirrors.push(repository.id, async () => {
    if (!(await store.runs.isCurrent(run))) throw new Interrupted("Another worker has published the run.");
    return work.push(remote, target.branch, expected);
  });
  if (result.kind === "rejected") return afterRejection(result.detail, passed);
  return result.kind === "moved" ? result : undefined;
}

/** If a new branch lacks the base's latest change to a workflow, GitHub rejects it as changing that workflow. A rebase fixes that. */
function afterRejection(detail: string, { target, mirror, hasWorkflows }: Passed): Held | Moved {
  const isBehindBase =
    target.kind === "new_pull_request" && mirror.branches.get(target.baseBranch) !== target.start;
  const isStale = isBehindBase && !hasWorkflows && /create or update workflow/.test(detail);
  return isStale ? { kind: "moved" } : heldForRetry("GitHub rejected the push.", detail);
}

async function openPullRequest(
  { run, policy, target, repository, work }: Passed,
  deps: PushDeps,
): Promise<PublishResult> {
  const marker = `${run.id}:pull-request`;
  const draft = opensAsDraft(run.outcome, policy);
  const requester = run.access.userId ? run.actor : NOBODY;
  const draftFor = draft && policy.draft === "until_verified" ? requester : undefined;
  const text = pullRequestText(withFileLinks(run, work.head), bylineOf(run, deps), {
    head: work.head,
    draftFor,
  });
  const fields = { marker, ...text, head: target.branch, base: target.baseBranch, draft };
  try {
    const { id, url } = await deps.store.writes.once(
      marker,
      pullRequestWrite(deps.github.client(repository), fields),
    );
    const base = target.baseBranch === repository.defaultBranch ? undefined : target.baseBranch;
    return { kind: "opened", pullRequest: { number: id, url }, head: work.head, base };
  } catch (error) {
    if (classify(error) !== "fail") throw error;
    const reason = `It is on the branch ${inlineCode(target.branch)}, but GitHub refused the pull request.`;
    return heldForRetry(reason, messageOf(error));
  }
}
