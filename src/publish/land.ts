import { join } from "node:path";
import type { Mirrors } from "../git/mirrors.ts";
import { Quarantine } from "../git/quarantine.ts";
import type { GitHubApp } from "../github/app.ts";
import { isTransient } from "../github/errors.ts";
import { pullRequest } from "../github/pull-requests.ts";
import { lookUpRepository, type Repository, syncMirror } from "../github/repositories.ts";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import type { FinishedRun, Landing, Target } from "../store/run.ts";
import type { Store } from "../store/store.ts";
import { inlineCode } from "../text/markdown.ts";
import { gate } from "./gate.ts";
import { pullRequestText } from "./pull-request-text.ts";

type Needs = { github: GitHubApp; mirrors: Mirrors; store: Store; scratch: string };

type Kept = Extract<Landing, { kind: "kept" }>;
type Unpacked = {
  run: FinishedRun;
  target: Target;
  repository: Repository;
  work: Quarantine;
  tip: string | undefined;
};

/** Leaves room in a comment for the harness's text. */
const PATCH_LIMIT = 40_000;

/** Takes a run's work through the gate and onto GitHub, or says why it stays here. Safe to repeat. */
export async function landWork(run: FinishedRun, needs: Needs): Promise<Landing> {
  const { outcome, target } = run;
  if (!outcome.hasWork || !target) return { kind: "nothing" };

  await using folder = await scratchFolder(needs.scratch);
  let unpacked: Unpacked | undefined;
  let landing: Landing;
  try {
    unpacked = await unpack(run, target, folder.path, needs);
    landing = await deliver(unpacked, needs);
  } catch (error) {
    if (isTransient(error)) throw error;
    landing = kept("Publishing it failed.", messageOf(error));
  }
  return landing.kind === "kept"
    ? { ...landing, patch: await unpacked?.work.patchFrom(target.start, PATCH_LIMIT) }
    : landing;
}

async function unpack(
  run: FinishedRun,
  target: Target,
  folder: string,
  { github, mirrors, store }: Needs,
): Promise<Unpacked> {
  // The run may have been another machine's, so this mirror may not have its start yet.
  const repository = await lookUpRepository(github, run.thread.repo);
  const mirror = await syncMirror(repository, run.thread, { github, mirrors });
  const bundle = join(folder, "work.bundle");
  await store.bundles.copyTo(run, bundle);
  const work = await Quarantine.receive({ bundle, mirror: mirror.path, folder });
  return { run, target, repository, work, tip: mirror.branches.get(target.branch) };
}

async function deliver(unpacked: Unpacked, needs: Needs): Promise<Landing> {
  const { run, target, repository, work, tip } = unpacked;
  const decision = gate({
    outcome: run.outcome,
    trust: run.access.trust,
    target,
    defaultBranch: repository.defaultBranch,
    descendsFromStart: await work.isAncestor(target.start, work.head),
    changesFiles: await work.differsFrom(target.start),
  });
  if (decision.kind === "drop") return { kind: "nothing" };
  if (decision.kind === "keep") return kept(decision.reason);

  const wasPushed = tip !== undefined && (await work.isAncestor(work.head, tip));
  const obstacle = wasPushed ? undefined : await push(unpacked, needs);
  if (obstacle) return obstacle;

  if (target.kind === "pull_request")
    return { kind: "pushed", pullRequest: target.pullRequest, head: work.head };
  return openPullRequest(unpacked, needs);
}

async function push(
  { run, target, repository, work }: Unpacked,
  { github, store }: Needs,
): Promise<Kept | undefined> {
  const cancellation = await store.threads.cancellationOf(run);
  if (cancellation !== undefined) return kept(cancellation);

  if (target.kind === "pull_request") {
    const { octokit, where } = github.client(repository);
    const { data } = await octokit.pulls.get({ ...where, pull_number: target.pullRequest.number });
    if (data.state !== "open") return kept("The pull request was closed during the run.");
  }

  const remote = await github.remote(repository, repository.cloneUrl, "push");
  const result = await work.push(
    remote,
    target.branch,
    target.kind === "pull_request" ? target.start : undefined,
  );
  if (result.kind === "moved")
    return kept(`Someone changed the branch ${inlineCode(target.branch)} during the run.`);
  if (result.kind === "rejected") return kept("GitHub rejected the push.", result.detail);
  return undefined;
}

async function openPullRequest(
  { run, target, repository, work }: Unpacked,
  { github, store }: Needs,
): Promise<Landing> {
  const marker = `${run.id}:pull-request`;
  const fields = { marker, ...pullRequestText(run), head: target.branch, base: target.baseBranch };
  const draft = run.policy?.draft !== false || run.outcome.status === "partial";
  try {
    const { id, url } = await store.writes.once(
      marker,
      pullRequest(github.client(repository), { ...fields, draft }),
    );
    return { kind: "opened", pullRequest: { number: id, url }, head: work.head };
  } catch (error) {
    if (isTransient(error)) throw error;
    return kept(
      `It is on the branch ${inlineCode(target.branch)}, but GitHub refused the pull request.`,
      messageOf(error),
    );
  }
}

function kept(reason?: string, detail?: string): Kept {
  return { kind: "kept", reason, detail };
}
