import { join } from "node:path";
import { writeBrief } from "../brief/brief.ts";
import { describeRemarks, writeContext } from "../brief/context.ts";
import { gather } from "../brief/gather.ts";
import { faultOf } from "../brief/validate.ts";
import type { Familiar } from "../config/config.ts";
import type { Deps } from "../deps.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { lookUpRepository } from "../github/repositories.ts";
import type { Harness } from "../harness/harness.ts";
import { grantMemory } from "../memory/access.ts";
import { followMemory } from "../memory/follow.ts";
import type { EffectivePolicy } from "../policy/policies.ts";
import { planReview, postedReviews } from "../review/plan.ts";
import { Cancelled, PermanentError } from "../run/errors.ts";
import type { Outcome, Usage } from "../run/outcome.ts";
import type { Run, Signature, Source, Target } from "../run/run.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { sanitizePlain } from "../text/sanitize.ts";
import { dirsIn, type Job } from "./job.ts";
import { type Result, runBrief } from "./runner.ts";

type RunContext = EffectivePolicy & {
  run: Run;
  familiar: Familiar & { program: Harness };
  place: RepoHandles;
  target: Target;
  folder: string;
  emit: Job["emit"];
  signal: AbortSignal;
};

/** Chooses the run's context and memory, writes its brief, has the runner carry that out, and stores the work. */
export async function solve(context: RunContext, deps: Deps): Promise<Outcome> {
  const { run, policy, namespace, familiar, place, target, signal } = context;
  const { policies, github, store, redact } = deps;
  const { repository } = place;

  const resumed = run.resumes ? await store.runs.get(run.resumes) : undefined;
  const earlier = resumed && "outcome" in resumed ? resumed.outcome.work : undefined;
  const prepared = await prepare(context, deps, earlier);
  const gathered = await gather(run, target, place, deps);
  if (run.task.kind === "fix_checks" && !gathered.pieces.some(({ section }) => section === "checks"))
    throw new Cancelled("No check fails on the latest commit.");
  const written = writeContext(run, gathered);

  const hasOutsiderText = written.sources.some(({ trust }) => trust === "external");
  const runTrust = {
    trust: run.access.trust,
    isFork: target.isFork ?? false,
    isPrivate: repository.isPrivate,
    hasOutsiderText,
  };
  const seat = { namespace, familiar: familiar.id, runTrust };
  const granted = await grantMemory(
    store.memories,
    seat,
    policy,
    `${run.thread.title}\n${run.thread.body}\n${describeRemarks(run.task)}`,
  );
  const recollection = granted?.recollection;
  const memory = granted && {
    ...granted,
    denied: granted.denied.map(redact),
    retentionDays: policy["memory.retention_days"],
  };

  const review =
    run.task.kind === "review"
      ? await planReview(target, place.mirror, await postedReviews(run, store))
      : undefined;
  const brief = writeBrief({
    request: run,
    familiar,
    repository,
    workspace: prepared.job.site.inside.workspace,
    memory,
    review: review?.scope,
  });
  const fault = faultOf(brief, redact);
  if (fault) throw new PermanentError(`The session brief is invalid, so no harness was started: ${fault}.`);
  await store.runs.recordStart(run, {
    target,
    policy,
    brief,
    sources: await withVouching(written.sources, run, deps),
    signature: prepared.job.checkout.author,
    harness: familiar.harness.driver,
    model: familiar.model?.id,
    recalled: recollection && { keys: recollection.keys, leftOut: recollection.leftOut },
  });

  const files = {
    "context.md": written.text,
    ...(recollection && { "memory.md": redact(recollection.file) }),
  };
  const readPolicy = async () => (await policies.of(await lookUpRepository(github, repository))).policy;
  using followed = followMemory(run, { context: seat, granted, policy, readPolicy }, deps);
  const { outcome, claims } = await runKeepingWork(
    { ...prepared.job, brief, files },
    signal,
    followed.signal,
  );
  const concluded = (await review?.conclude(outcome, policy["review.min_severity"])) ?? outcome;
  return { ...(await prepared.keep(concluded)), memory: await followed.conclude(claims) };
}

/** A run that is cancelled during `verify` still shows its work, unless that rests on memory that was taken away. */
async function runKeepingWork(job: Job, signal: AbortSignal, memoryLost: AbortSignal): Promise<Result> {
  let finished: Outcome | undefined;
  const onFinished = (outcome: Outcome) => {
    finished = outcome;
  };
  try {
    return await runBrief({ ...job, onFinished }, AbortSignal.any([signal, memoryLost]));
  } catch (error) {
    if (!finished || !(signal.reason instanceof Cancelled) || memoryLost.aborted) throw error;
    return { outcome: { ...finished, status: "cancelled", cause: signal.reason.message } };
  }
}

/** Has finished work put on top of a branch that moved, and verified there. No harness runs. */
export async function rebase(carried: Outcome, context: RunContext, deps: Deps): Promise<Outcome> {
  const { run, familiar, place, target, signal } = context;
  const prepared = await prepare(context, deps, carried.work && { ...carried.work, outcome: carried });
  const { job } = prepared;
  const brief = writeBrief({
    request: run,
    familiar,
    repository: place.repository,
    workspace: job.site.inside.workspace,
  });
  const { outcome, obstacle } = await runBrief({ ...job, brief, files: {} }, signal);

  const moved = `Someone changed the branch ${inlineCode((run.target?.kind === "new_pull_request" ? run.target.baseBranch : run.target?.branch) ?? "")} during the run`;
  if (obstacle) return { ...carried, withheld: `${moved}, and the work cannot be put on top: ${obstacle}.` };
  await deps.store.runs.recordStart(run, { target });
  return await prepared.keep({
    ...outcome,
    notes: [...new Set([...(outcome.notes ?? []), `${moved}, so the work was put on top.`])],
  });
}

/** The job, but for its brief and its files. */
async function prepare(context: RunContext, deps: Deps, earlier: Job["carried"]) {
  const { run, policy, operatorHosts, familiar, place, target, folder, emit } = context;
  const { store, config } = deps;
  const site = dirsIn(folder, deps.backend);
  const bundle = join(folder, "earlier.bundle");
  if (earlier) await store.bundles.copyTo(earlier.bundle, bundle);

  const job: Omit<Job, "brief" | "files"> = {
    site,
    checkout: {
      source: place.mirror.path,
      start: target.start,
      trusted: place.mirror.branches.get(place.repository.defaultBranch) ?? target.start,
      branch: target.branch,
      author: await signatureOf(context, deps),
      commitMessage: sanitizePlain(commitMessageOf(run)),
    },
    harness: familiar.program,
    policy,
    operatorHosts,
    emit,
    environments: config.environments,
    skillsFolder: config.skills,
    carried: earlier && { ...earlier, bundle },
    spent: await store.spending.ofRun(run.id),
    record: (usage?: Usage) => store.spending.record(run, usage),
  };
  const keep = async (outcome: Outcome): Promise<Outcome> => ({
    ...outcome,
    work: outcome.hasWork
      ? { bundle: await store.bundles.save(run, site.bundle), start: target.start }
      : undefined,
  });
  return { job, keep };
}

async function signatureOf(
  { run: { actor, access }, familiar, place }: RunContext,
  { github }: Deps,
): Promise<Signature> {
  return {
    name: familiar.displayName,
    email: await github.commitEmail(place.repository),
    trailer: access.userId ? `Co-authored-by: ${actor} <${github.emailOf(actor, access.userId)}>` : undefined,
  };
}

function withVouching(sources: Source[], { thread }: Run, { store }: Deps): Promise<Source[]> {
  return Promise.all(
    sources.map(async (source) => ({
      ...source,
      isVouched: source.digest ? await store.vouched.get(`${thread.repo.id}:${source.digest}`) : undefined,
    })),
  );
}

function commitMessageOf({ task, thread, actor }: Run): string {
  if (task.kind === "fix_issue")
    return cut(thread.title.replace(/\p{Cc}/gu, " ").trim(), 72) || `Issue ${thread.number}`;
  if (task.kind === "fix_checks") return "Make the checks pass";
  return task.kind === "address_review_comment"
    ? `Address the review from ${actor}`
    : `Make the change that ${actor} asked for`;
}
