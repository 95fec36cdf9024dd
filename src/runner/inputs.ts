import { writeBrief } from "../brief/brief.ts";
import { writeContext } from "../brief/context.ts";
import { gather } from "../brief/gather.ts";
import { fetchImages } from "../brief/images.ts";
import { faultOf } from "../brief/validate.ts";
import type { Deps } from "../deps.ts";
import { Quarantine } from "../git/quarantine.ts";
import { lookUpRepository, type RepoHandles } from "../github/repositories.ts";
import { readInstructions } from "../harness/instructions.ts";
import { releasedBy } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import { grantMemory } from "../memory/access.ts";
import { basisOf, markStale } from "../memory/freshness.ts";
import { watchMemory } from "../memory/revocation.ts";
import type { EffectivePolicy } from "../policy/policies.ts";
import { withClosing } from "../publish/closing.ts";
import type { PushPlan } from "../publish/push-rules.ts";
import { planText } from "../publish/render/plan.ts";
import { isAtPullRequest, planReview } from "../review/plan.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import { Cancelled, PermanentError, RetryLater } from "../run/errors.ts";
import { distinctSources, type RunInputs, type Source, type Target } from "../run/inputs.ts";
import { inboxKeyOf, pullNumberOf, requestTextOf } from "../run/origin.ts";
import type { Outcome } from "../run/outcome.ts";
import { type ActiveRun, candidateOf, type EndedRun, isActive, type Run } from "../run/run.ts";
import type { Store } from "../store/store.ts";
import { stripHidden } from "../text/hidden.ts";
import type { Redact } from "../text/redactor.ts";
import type { Host, RunDirs } from "./host.ts";
import { authorsOf, type Job, type Task } from "./job.ts";

/** What a worker has found out for one start of a run. `push` is missing for a run that can push nothing. */
type RunContext = {
  job: Job;
  effective: EffectivePolicy;
  handles: RepoHandles;
  target: Target;
  push?: PushPlan;
  dirs: RunDirs;
  signal: AbortSignal;
};

/**
 * Writes a run's task, and stores what it was given. Until disposal, `revoked` aborts if memory among that is taken away.
 * `conclude` judges what the harness says about memory, findings and issues to close.
 */
export async function openTask(run: ActiveRun, context: RunContext, deps: Deps) {
  const { store, github, policies, redact } = deps;
  const {
    job,
    effective: { policy },
    handles,
    target,
    push,
  } = context;
  const standing = [policy.instructions, ...(push?.advice ?? [])].join("\n\n");
  const [{ inputs, given, notes, memory, review }, instructions, asking] = await Promise.all([
    chooseInputs(run, context, deps),
    readInstructions({ ...job.commits, source: handles.mirror.path }, standing),
    run.resumes ? store.runs.get(run.resumes) : undefined,
  ]);
  await store.runs.applyAs(run, { type: "prepared", inputs });

  const task: Task = {
    ...given,
    instructions,
    baseBranch: target.baseBranch,
    hasPullRequest:
      target.kind === "patch" ? pullNumberOf(run) !== undefined : target.kind === "pull_request",
    ownsDescription: target.kind === "pull_request" && target.isOwn,
    earlier: (asking && candidateOf(asking)) ?? undefined,
  };
  const readPolicy = async () => (await policies.of(await lookUpRepository(github, run.repository))).policy;
  const watched = await watchMemory(run, { ...memory, policy, readPolicy }, deps);
  const judgeFindings = async (outcome: Outcome) => {
    const isUnplanned = outcome.isReview && isAtPullRequest(run, target);
    const scope = isUnplanned
      ? await planReview(run, { ...context, policy, scratch: context.dirs.folder }, store)
      : review;
    return (await scope?.conclude(outcome, policy["review.min_severity"])) ?? outcome;
  };
  const planned = await planBehind(asking, store);
  const judge = async (outcome: Outcome) => {
    const { steering = [] } = outcome.steered?.length ? await store.inboxes.get(inboxKeyOf(run)) : {};
    const messages = steering.filter(({ id }) => outcome.steered?.includes(id)).map(({ task }) => task.words);
    const home = { site: github.site, names: context.effective.namespace.names };
    const isNew = target.kind === "new_pull_request" || outcome.separate === true;
    return withClosing(await judgeFindings(outcome), {
      run,
      isNew,
      home,
      plan: planned.text,
      messages: [...planned.requests, ...messages],
    });
  };

  const opened = {
    task,
    notes,
    revoked: watched.signal,
    /** Whether the harness can read something that the thread's readers may not. */
    isPrivate: memory.keys.length + remoteServersOf(job).length > 0,

    async beforeSave(checkpoint: Checkpoint): Promise<Checkpoint> {
      return { ...withoutSecretProposals(checkpoint, redact), outcome: await judge(checkpoint.outcome) };
    },

    async conclude(last: Checkpoint, host: Host): Promise<Outcome> {
      const report = await watched.conclude(last.claims, (paths) => basisIn(last, paths, job, host));
      return { ...(await judge(last.outcome)), memory: report };
    },
  };
  return releasedBy(opened, () => watched[Symbol.dispose]());
}

function remoteServersOf(job: Job) {
  return authorsOf(job).flatMap(({ harness }) => Object.values(harness.remoteServers));
}

/** A proposal with a secret is refused. Stored in its redacted form, it would pass after a restart. */
function withoutSecretProposals(checkpoint: Checkpoint, redact: Redact): Checkpoint {
  const { claims, escalation } = checkpoint;
  const proposed = claims.proposed.filter(({ key, text }) => redact(key) === key && redact(text) === text);
  return {
    ...checkpoint,
    claims: { ...claims, proposed },
    escalation: escalation && {
      earlier: withoutSecretProposals(escalation.earlier, redact),
      later: withoutSecretProposals(escalation.later, redact),
    },
  };
}

/** The plan that a run carries out, if any, and the words in which it was asked for and revised. `earlier` is the run that it goes on from. */
async function planBehind(earlier: Run | undefined, store: Store) {
  const all = earlier ? await store.inboxes.allRuns(inboxKeyOf(earlier)) : [];
  const plans: EndedRun[] = [];
  for (let run = earlier; run; run = all.find(({ id }) => id === run?.resumes))
    if (run.task.kind === "plan" && !isActive(run)) plans.push(run);
  return { text: plans[0] && stripHidden(planText(plans[0])), requests: plans.map(({ task }) => task.words) };
}

/** The files that a proposal rests on, as they were at the run's start and are in its result. */
async function basisIn({ candidate }: Checkpoint, paths: string[], { commits }: Job, host: Host) {
  const atStart = [commits.start, commits.trusted];
  await using folder = await scratchFolder(host.dirs.folder);
  const unpack = (bundle: string) => Quarantine.receive({ bundle, mirror: host.source, folder: folder.path });
  // The publisher says what is wrong with a bundle that cannot be read.
  const work =
    candidate &&
    (await host
      .fetchBundle(candidate)
      .then(unpack)
      .catch(() => undefined));
  return await (work
    ? basisOf(paths, [...atStart, work.head], work.cwd)
    : basisOf(paths, atStart, host.source));
}

/**
 * Chooses everything that a harness is given: the conversation, memory and the brief. Saved work also rests on what an earlier
 * start was given, so those sources and memory keys still count.
 */
async function chooseInputs(run: ActiveRun, context: RunContext, deps: Deps) {
  const { job, effective, handles, target, dirs } = context;
  const { familiar } = job;
  const { store, github, redact, redactRequest, timings } = deps;
  const { policy } = effective;
  const earlier = run.checkpoint ? run.inputs : undefined;

  const gathered = await gather({ run, target, names: effective.namespace.names }, handles, deps);
  const hasFailingChecks = gathered.pieces.some(({ section }) => section === "checks");
  if (run.task.kind === "fix_checks" && !hasFailingChecks && !earlier) {
    // GitHub's list of checks can lag behind the delivery that reported this one.
    if (Date.now() < run.moment.receivedAt + timings.githubLagMs) throw new RetryLater(4 * timings.backoffMs);
    throw new Cancelled("No check fails on the latest commit.");
  }
  const conversation = writeContext(run, gathered);
  const sources = distinctSources([...(earlier?.sources ?? []), ...conversation.sources]);

  // Memory is chosen before anyone knows whether the harness will call a server.
  const hasOutsiderText =
    sources.some(({ trust }) => trust === "external") || remoteServersOf(job).some(({ trusted }) => !trusted);
  const { memory, granted } = await chooseMemory(run, hasOutsiderText, context, deps);
  const memoryFile = granted?.memoryFile;
  const keys = [...new Set([...(earlier?.recalled?.keys ?? []), ...(memoryFile?.keys ?? [])])];

  const review =
    run.task.kind === "review"
      ? await planReview(run, { ...context, policy, scratch: dirs.folder }, store)
      : undefined;
  const { brief, assignment } = writeBrief(run, {
    familiar,
    repository: handles.repository,
    workspace: dirs.inside.workspace,
    memory: granted && {
      ...granted,
      denied: granted.denied.map(redact),
      retentionDays: policy["memory.retention_days"],
    },
    review: review?.scope,
  });
  const fault = faultOf(brief, redactRequest.code);
  if (fault) throw new PermanentError(`The session brief is invalid, so no harness was started: ${fault}.`);

  const inputs: RunInputs = {
    target,
    policy,
    brief,
    sources: await markVouched(sources, run, deps),
    signature: job.commits.author,
    rules: context.push?.rules,
    harness: familiar.harness.driver,
    model: familiar.model?.id,
    recalled:
      memoryFile || keys.length > 0
        ? { keys, leftOut: memoryFile?.leftOut ?? 0, stale: memoryFile?.stale }
        : undefined,
  };
  const images = await fetchImages(conversation.attached, github.site, context.signal);
  const files = {
    "context.md": conversation.text + images.section,
    ...(memoryFile && { "memory.md": redact(memoryFile.file) }),
  };
  const encoded = Object.entries(images.files).map(
    ([path, bytes]) => [path, bytes.toString("base64")] as const,
  );
  return {
    inputs,
    given: { brief, assignment, files, images: Object.fromEntries(encoded) },
    notes: images.notes,
    review,
    memory: { context: memory, grants: granted?.grants, keys },
  };
}

async function chooseMemory(
  run: Run,
  hasOutsiderText: boolean,
  { effective, handles, target }: RunContext,
  { store }: Deps<"store">,
) {
  const runTrust = {
    trust: target.isOutsidersFork ? "external" : run.access.trust,
    isFork: target.isFork ?? false,
    isPrivate: handles.repository.isPrivate,
    hasOutsiderText,
  };
  const memory = { namespace: effective.namespace, familiar: run.familiar, runTrust };
  const tip = handles.mirror.branches.get(handles.repository.defaultBranch);
  if (tip && effective.policy["memory.enabled"])
    await markStale(store.memories, memory.namespace, { cwd: handles.mirror.path, tip });
  const request = { id: run.id, text: requestTextOf(run) };
  return { memory, granted: await grantMemory(store.memories, memory, effective.policy, request) };
}

function markVouched(sources: Source[], { repository }: Run, { store }: Deps<"store">): Promise<Source[]> {
  const mark = async (source: Source) => ({
    ...source,
    isVouched: source.digest ? await store.vouched.get(`${repository.id}:${source.digest}`) : undefined,
  });
  return Promise.all(sources.map(mark));
}
