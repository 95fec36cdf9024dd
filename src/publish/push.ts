import type { Deps } from "../deps.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { httpStatusOf } from "../github/errors.ts";
import { pullRequest } from "../github/pull-requests.ts";
import type { Repository } from "../github/repositories.ts";
import { messageOf } from "../host/errors.ts";
import { classify } from "../run/errors.ts";
import { hasPassed } from "../run/outcome.ts";
import type { FinishedRun, PublishResult, Target } from "../run/run.ts";
import { LeaseLost } from "../store/lease.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Voice } from "./render/footer.ts";
import { pullRequestText } from "./render/pull-request.ts";

/** Work that has passed the gate. `tip` is where its branch is now. */
type Passed = {
  run: FinishedRun;
  voice: Voice;
  target: Target;
  repository: Repository;
  work: Quarantine;
  tip?: string;
  hasWorkflows: boolean;
};

type Kept = Extract<PublishResult, { kind: "kept" }>;

/** The branch has gone on, and the work must be put on top. */
export type Moved = { kind: "moved" };

const MAX_ROUNDS = 5;

const NO_WORKFLOWS =
  "It changes a workflow, and the App has not been granted the `workflows` permission. Apply the patch yourself, or have an admin grant it and release again.";

export async function deliver(
  passed: Passed,
  deps: Deps<"github" | "store">,
): Promise<PublishResult | Moved> {
  const { target, work, tip } = passed;
  const wasPushed = tip !== undefined && (await work.isAncestor(work.head, tip));
  const obstacle = wasPushed ? undefined : await push(passed, deps);
  if (obstacle) return obstacle;
  if (target.kind === "pull_request")
    return { kind: "pushed", pullRequest: target.pullRequest, head: work.head };
  return openPullRequest(passed, deps);
}

export function kept(reason?: string, detail?: string): Kept {
  return { kind: "kept", reason, detail };
}

async function push(
  { run, target, repository, work, tip, hasWorkflows }: Passed,
  { github, store }: Deps<"github" | "store">,
): Promise<Kept | Moved | undefined> {
  const cancellation = await store.threads.cancellationOf(run);
  if (cancellation !== undefined) return kept(cancellation);

  const branch = inlineCode(target.branch);
  if (target.kind === "pull_request") {
    const { octokit, where } = github.client(repository);
    const { data } = await octokit.pulls.get({ ...where, pull_number: target.pullRequest.number });
    if (data.state !== "open")
      return kept(`The pull request was ${data.merged ? "merged" : "closed"} before this could be pushed.`);
    if (tip === undefined) return kept(`Someone deleted the branch ${branch} during the run.`);
  }

  const remote = await github
    .remote(repository, repository.cloneUrl, hasWorkflows ? "push workflows" : "push")
    .catch((error) => {
      if (!hasWorkflows || httpStatusOf(error) !== 422) throw error;
    });
  if (!remote) return { ...kept(NO_WORKFLOWS), isHeld: true };
  if (!(await store.runs.isCurrent(run))) throw new LeaseLost("Another worker has published the run.");

  const result = await work.push(
    remote,
    target.branch,
    target.kind === "pull_request" ? target.start : undefined,
  );
  if (result.kind === "rejected")
    return { ...kept("GitHub rejected the push.", result.detail), isHeld: true };
  if (result.kind === "pushed") return undefined;
  return (run.round ?? 0) < MAX_ROUNDS
    ? result
    : kept(`The branch ${branch} moved each time that the work was put on top of it.`);
}

async function openPullRequest(
  { run, voice, target, repository, work }: Passed,
  { github, store }: Deps<"github" | "store">,
): Promise<PublishResult> {
  const { outcome, policy } = run;
  const marker = `${run.id}:pull-request`;
  const fields = {
    marker,
    ...pullRequestText(run, voice, work.head),
    head: target.branch,
    base: target.baseBranch,
  };
  const draft =
    policy?.draft !== false || outcome.status !== "done" || !(outcome.verification ?? []).every(hasPassed);
  try {
    const { id, url } = await store.writes.once(
      marker,
      pullRequest(github.client(repository), { ...fields, draft }),
    );
    return { kind: "opened", pullRequest: { number: id, url }, head: work.head };
  } catch (error) {
    if (classify(error) !== "fail") throw error;
    return kept(
      `It is on the branch ${inlineCode(target.branch)}, but GitHub refused the pull request.`,
      messageOf(error),
    );
  }
}
