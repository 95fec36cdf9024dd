import { writeBrief } from "../brief/brief.ts";
import { writeContext } from "../brief/context.ts";
import { faultOf } from "../brief/validate.ts";
import type { Config, Familiar } from "../config/config.ts";
import type { Mirror, Mirrors } from "../git/mirrors.ts";
import type { GitHubApp } from "../github/app.ts";
import { lookUpRepository, type Repository, syncMirror } from "../github/repositories.ts";
import { scratchFolder } from "../host/folders.ts";
import { Resources } from "../host/resources.ts";
import { grantMemory } from "../memory/session.ts";
import type { InForce, Policies } from "../policy/policies.ts";
import { refusalOf } from "../policy/refusals.ts";
import type { Progress } from "../publish/progress.ts";
import type { Harness } from "../runner/harnesses/harness.ts";
import { type Job, siteIn } from "../runner/job.ts";
import { runBrief } from "../runner/runner.ts";
import type { Backend } from "../runner/sandbox/backend.ts";
import type { Outcome } from "../store/outcome.ts";
import type { Run, Source, Target } from "../store/run.ts";
import type { Store } from "../store/store.ts";
import { cut } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import { startReporter } from "./reporter.ts";
import { followMemory } from "./run-memory.ts";
import { sourcesOf } from "./sources.ts";
import { findTarget } from "./target.ts";
import { Cancelled } from "./watch.ts";

type Equipped = Familiar & { program: Harness };

/** What a worker has at hand to carry out runs. */
export type Workshop = {
  policies: Policies;
  /** By id. */
  familiars: Map<string, Equipped>;
  config: Config;
  backend: Backend;
  scratch: string;
  mirrors: Mirrors;
  github: GitHubApp;
  store: Store;
  progress: Progress;
  redact: Redact;
};

/** Reads the policy, fetches the repository, and has the run's brief carried out. */
export async function carryOut(run: Run, workshop: Workshop, signal: AbortSignal): Promise<Outcome> {
  const { policies, github, mirrors, progress } = workshop;
  const familiar = workshop.familiars.get(run.familiar);
  if (!familiar) throw new Error(`${run.familiar} is no longer in the operator's configuration.`);

  const repository = await lookUpRepository(github, run.thread.repo);
  const inForce = await policies.of(repository);
  const refusal = refusalOf(inForce, run.access, familiar.displayName);
  if (refusal) throw new Cancelled(refusal);

  // The run need not wait for GitHub to show it, but its ending must come after.
  await using notices = new Resources();
  const alongside = (notice: Promise<void>) => notices.defer(() => notice);
  const { tell } = notices.use(startReporter(run, workshop));

  const mirror = await syncMirror(repository, run.thread, { github, mirrors, signal });
  const place = { client: github.client(repository), repository, mirror };
  const { target, isOpen } = await findTarget(run, place);
  // The delivery that says so may be late, or lost.
  if (run.thread.isOpen && !isOpen)
    throw new Cancelled(`The ${run.thread.kind.replace("_", " ")} was closed.`);
  if (target.kind !== "new_pull_request") alongside(progress.checking(run, target.start));

  const sources = await sourcesOf(run, target, place);
  return await holdSession(
    run,
    { ...inForce, familiar, repository, mirror, target, sources, tell },
    workshop,
    signal,
  );
}

type Circumstances = InForce & {
  familiar: Equipped;
  repository: Repository;
  mirror: Mirror;
  target: Target;
  sources: Source[];
  tell: Job["tell"];
};

/** Chooses the run's memory, writes its brief, has the runner carry that out, and stores the work. */
async function holdSession(
  run: Run,
  { policy, space, familiar, repository, mirror, target, sources, tell, operatorHosts }: Circumstances,
  workshop: Workshop,
  signal: AbortSignal,
): Promise<Outcome> {
  const { policies, github, store, redact } = workshop;
  const context = writeContext(run);
  const standing = {
    trust: run.access.trust,
    isFork: target.isFork ?? false,
    isPrivate: repository.isPrivate,
    hasOutsiderText: sources.some(({ trust }) => trust === "external"),
  };
  const seat = { space, familiar: familiar.id, standing };
  const granted = await grantMemory(store.memories, seat, policy, context);
  const recollection = granted?.recollection;

  await using folder = await scratchFolder(workshop.scratch);
  const site = siteIn(folder.path, workshop.backend);
  const memory = granted && {
    ...granted,
    denied: granted.denied.map(redact),
    retentionDays: policy["memory.retention_days"],
  };
  const brief = writeBrief({ request: run, familiar, repository, workspace: site.inside.workspace, memory });
  const fault = faultOf(brief, redact);
  if (fault) throw new Error(`The session brief is invalid, so no harness was started: ${fault}.`);
  const recalled = recollection && { keys: recollection.keys, leftOut: recollection.leftOut };
  await store.runs.recordStart(run, { target, policy, sources, brief, recalled });

  const job = {
    site,
    brief,
    files: { "context.md": context, ...(recollection && { "memory.md": redact(recollection.file) }) },
    checkout: {
      source: mirror.path,
      start: target.start,
      trusted: mirror.branches.get(repository.defaultBranch) ?? target.start,
      branch: target.branch,
      author: { name: familiar.displayName, email: await github.commitEmail(repository) },
      commitMessage: commitMessageOf(run),
    },
    harness: familiar.program,
    policy,
    operatorHosts,
    tell,
    environments: workshop.config.environments,
    skillsFolder: workshop.config.skills,
  };
  const readPolicy = async () => (await policies.of(await lookUpRepository(github, repository))).policy;
  using followed = followMemory(run, { seat, granted, policy, readPolicy }, workshop);
  const { outcome, claims } = await runBrief(job, AbortSignal.any([signal, followed.signal]));
  if (outcome.hasWork) await store.bundles.save(run, site.bundle);
  return { ...outcome, memory: await followed.conclude(claims) };
}

function commitMessageOf({ task, thread, actor }: Run): string {
  if (task.kind === "fix_issue")
    return cut(thread.title.replace(/\p{Cc}/gu, " ").trim(), 72) || `Issue ${thread.number}`;
  return task.kind === "address_review_comment"
    ? `Address the review from ${actor}`
    : `Make the change that ${actor} asked for`;
}
