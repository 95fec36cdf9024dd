import type { Familiar } from "../config/config.ts";
import type { Deps } from "../deps.ts";
import type { Supplies } from "../environment/git/supplies.ts";
import { grantRegistries, withToken } from "../gateway/registries.ts";
import type { RepoHandles } from "../github/repositories.ts";
import type { Harness } from "../harness/harness.ts";
import type { EffectivePolicy } from "../policy/policies.ts";
import type { PushPlan } from "../publish/push-rules.ts";
import { commitSubjectOf } from "../publish/render/commit.ts";
import type { Signature, Target } from "../run/inputs.ts";
import type { Request } from "../run/request.ts";
import { type Job, newBundlePath, type RunDirs } from "./job.ts";
import type { Reporter } from "./reporter.ts";
import { withholdFromStrangers } from "./withheld.ts";

/** What a worker has found out and set up for one start of a run. */
export type RunContext = {
  effective: EffectivePolicy;
  familiar: Familiar;
  harness: Harness;
  handles: RepoHandles;
  target: Target;
  signature: Signature;
  /** Missing for a run that can push nothing. */
  push?: PushPlan;
  dirs: RunDirs;
  /** Submodules, LFS objects and `read_repos`, which are fetched while the run's inputs are chosen. */
  supplies: Promise<Supplies>;
  reporter: Reporter;
  signal: AbortSignal;
};

/** Builds the part of a job that is the same for solving and rebasing. */
export async function buildJob(
  run: Request,
  author: Signature,
  { effective, harness, handles, target, dirs, supplies, reporter }: RunContext,
  { config, env, store, snapshots, tools, timings, redact }: Deps,
): Promise<Omit<Job, "save">> {
  const { repository } = handles;
  const reader = readerOf(run, { handles, target });
  const { granted, notes } = grantRegistries(Object.values(config.registries), reader);
  const job: Omit<Job, "save"> = {
    dirs,
    harness,
    checkout: {
      ...commitsOf({ handles, target, effective }),
      isFork: reader.isFork,
      mayChangeBase: target.kind === "new_pull_request",
      pullRequestBase: target.kind === "pull_request" && target.isOwn ? target.baseCommit : undefined,
      supplies: await supplies,
      branch: target.branch,
      author,
      commitMessage: commitSubjectOf(run),
    },
    policy: effective.policy,
    operatorHosts: effective.operatorHosts,
    registries: granted.map((entry) => withToken(entry, env.tokens)),
    notes,
    environments: config.environments,
    tools,
    repository,
    snapshots: config.cache.disk_mb > 0 ? snapshots : undefined,
    timings,
    emit: reporter.emit,
    spent: await store.spending.ofRun(run.id),
    record: (usage) => store.spending.record(run, usage),
  };
  return withholdFromStrangers(job, reader, redact);
}

/** The facts that decide whether a run gets registries, remote MCP servers and `read_repos`. */
export function readerOf({ access }: Request, { handles, target }: Pick<RunContext, "handles" | "target">) {
  return { repository: handles.repository, trust: access.trust, isFork: target.isFork ?? false };
}

/** The mirror, and the commits that a checkout is made from. `Checkout` explains each. */
export function commitsOf({
  handles,
  target,
  effective,
}: Pick<RunContext, "handles" | "target" | "effective">) {
  const { path, branches } = handles.mirror;
  const trusted = branches.get(handles.repository.defaultBranch) ?? target.start;
  const mainline = branches.get(effective.policy.base ?? "") ?? trusted;
  return { source: path, start: target.start, trusted, mainline };
}

/** Copies a stored bundle into the run's folder, and returns its path. */
export async function downloadBundle(
  bundle: string,
  dirs: RunDirs,
  { store }: Deps<"store">,
): Promise<string> {
  const path = newBundlePath(dirs);
  await store.bundles.copyTo(bundle, path);
  return path;
}
