// Makes a claimed run into a job and a host: reads the policy, fetches the repository, and chooses the target and the inputs.

import type { Deps } from "../deps.ts";
import { fetchGitDependencies } from "../environment/git/dependencies.ts";
import { githubSources } from "../environment/git/github-sources.ts";
import { lookUpRepository, syncMirror } from "../github/repositories.ts";
import { startAhead } from "../host/concurrency.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import { type EffectivePolicy, refusalOf } from "../policy/policies.ts";
import { showWorkingCheck } from "../publish/progress.ts";
import { type PushPlan, planPush } from "../publish/push-rules.ts";
import { commitSubjectOf } from "../publish/render/commit.ts";
import { mayPublishCode } from "../run/access.ts";
import { namesBranch } from "../run/base.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import { Cancelled, ConfigError, RunFailed } from "../run/errors.ts";
import type { Signature, Target } from "../run/inputs.ts";
import { pullNumberOf, threadOf } from "../run/origin.ts";
import { type Outcome, withNotes } from "../run/outcome.ts";
import { type ActiveRun, isRebasing } from "../run/run.ts";
import { TASKS } from "../run/task.ts";
import type { Repo } from "../run/thread.ts";
import { inlineCode } from "../text/markdown.ts";
import { redactData } from "../text/redactor.ts";
import { findBase } from "./base.ts";
import { dirsIn } from "./host.ts";
import { openTask } from "./inputs.ts";
import { buildJob } from "./job.ts";
import { startReporter } from "./reporter.ts";
import { serverHost } from "./server-host.ts";
import { findTarget, stackedOn } from "./target.ts";

/** What is put on `cleanup` is released once the run's publication has been queued. */
type Options = { cleanup: AsyncDisposableStack; signal: AbortSignal };

/** `end` stores the run's outcome, from the job's last checkpoint. */
export async function openServerJob(run: ActiveRun, { cleanup, signal }: Options, deps: Deps) {
  const { config, policies, github, mirrors, store, redact } = deps;
  const familiar = config.familiars.find(({ id }) => id === run.familiar);
  if (!familiar) throw new ConfigError(`${run.familiar} is no longer in the operator's configuration.`);

  const repository = await lookUpRepository(github, run.repository);
  const sync = (signal: AbortSignal) =>
    syncMirror(repository, pullNumberOf(run), { github, mirrors, signal });
  // A first fetch waits for the policy, so that a repository where familiard is switched off is never copied.
  using early = mirrors.has(repository.id) ? startAhead(sync, signal) : undefined;
  const effective = await policies.of(repository);
  await checkPolicy(run, effective, familiar.displayName, deps);

  // The run need not wait for GitHub to show that it has started, but its ending must come after.
  await using resources = new AsyncDisposableStack();
  const notices = resources.use(new AsyncDisposableStack());
  const reporter = notices.use(startReporter(run, deps));
  const showMeanwhile = (showing: Promise<unknown>) => notices.adopt(showing, () => showing.then(() => {}));
  showMeanwhile(store.queues.removeNotice(run).catch(() => {}));

  const client = github.client(repository);
  const fetching = (early?.result ?? sync(signal)).then((mirror) => ({ client, repository, mirror }));
  const { policy, operatorHosts } = effective;
  const [current, signature] = await Promise.all([
    findTarget(run, { policy, familiars: config.familiars, client }, fetching),
    signatureOf(run, familiar.displayName, repository, deps),
  ]);
  const handles = await fetching;
  // Saved work stays on the commit that it was made on. If the branch has moved since, the push will notice.
  const found = run.checkpoint && !isRebasing(run) ? run.inputs.target : current;
  const { target, push } = await withinRules(run, { target: found, policy, signature, handles }, deps);
  if (threadOf(run) && target.kind !== "new_pull_request")
    showMeanwhile(showWorkingCheck(run, target.start, deps));

  const { mirror } = handles;
  const trusted = mirror.branches.get(repository.defaultBranch) ?? target.start;
  const commits = {
    ...{ start: target.start, branch: target.branch, trusted, isFork: target.isFork },
    mainline: mirror.branches.get(policy.base ?? "") ?? trusted,
    mayChangeBase: target.kind === "new_pull_request",
    pullRequestBase: target.kind === "new_pull_request" ? undefined : target.baseCommit,
    author: signature,
    commitMessage: commitSubjectOf(run),
  };
  const { trust } = run.access;
  const job = buildJob({ repository, commits, familiar, policy, operatorHosts, trust }, config, redact);

  const dirs = dirsIn(cleanup.use(await scratchFolder(deps.scratch)).path, deps.backend);
  const fetchDependencies = async (signal: AbortSignal) => {
    const reader = { repository, trust, isFork: target.isFork ?? false };
    const sources = await githubSources(
      { ...reader, mirror: mirror.path, policy, operatorHosts, signal },
      deps,
    );
    return fetchGitDependencies(
      { ...commits, source: mirror.path },
      { sources, folder: dirs.folder, signal },
    );
  };
  const fetchingDependencies = cleanup.adopt(startAhead(fetchDependencies, signal), (ahead) => {
    ahead[Symbol.dispose]();
    return ahead.result.then(
      () => {},
      () => {},
    );
  });
  const context = { job, effective, handles, target, push, dirs, signal };
  const isCheck = run.task.kind === "verify";
  if (isCheck)
    await store.runs.applyAs(run, { type: "prepared", inputs: { target, policy, signature, sources: [] } });
  const asked = isCheck || isRebasing(run) ? undefined : resources.use(await openTask(run, context, deps));
  const dependencies = await fetchingDependencies.result;
  if (asked?.isPrivate || job.registries.length + dependencies.readable.length > 0)
    reporter.keepToolCallsOffThread();

  // A bundle that cannot be read is saved all the same. The publisher says what is wrong with it.
  const baseOf = (bundle: string, destination = target) =>
    findBase(bundle, {
      ...{ target: destination, mirror, folder: dirs.folder, isChosen: run.base !== undefined },
      isNamed: (branch) => namesBranch(run, policy, branch),
    }).catch(() => ({ base: target.start }));
  const beforeSave = asked?.beforeSave;
  const separateTarget = async () => {
    if (!asked || target.kind !== "pull_request") return undefined;
    const stacked = stackedOn(target, run, mirror);
    // The work must be saved even while GitHub is down. If a rule then refuses the name, it is held.
    const { branch } = await planPush({ run, target: stacked, policy, signature, handles }, deps).catch(
      () => stacked,
    );
    return { ...stacked, branch };
  };
  const { host, record } = await serverHost(
    run,
    { dirs, source: mirror.path, dependencies, target, reporter, signal, baseOf, beforeSave, separateTarget },
    deps,
  );

  return transferResources(resources, {
    job: { ...job, task: asked?.task, notes: [...job.notes, ...(asked?.notes ?? [])] },
    host,
    signal: asked ? AbortSignal.any([signal, asked.revoked]) : signal,
    revoked: asked?.revoked,
    async end(last: Checkpoint): Promise<void> {
      const outcome = isRebasing(run)
        ? afterRebase(last.outcome, run.inputs.target, target)
        : ((await asked?.conclude(last, host)) ?? last.outcome);
      await notices.disposeAsync();
      await record({ type: "ended", outcome: redactData(outcome, redact) });
    },
  });
}

function afterRebase(outcome: Outcome, before: Target, now: Target): Outcome {
  const move = describeMove(before, now);
  if (outcome.withheld) return { ...outcome, withheld: `${move}. ${outcome.withheld}` };
  return withNotes(outcome, `${move}, so the work was put on top.`);
}

function describeMove(before: Target, now: Target): string {
  if (before.kind === "new_pull_request" && now.kind === "pull_request")
    return `Another run has opened pull request #${now.pullRequest.number} meanwhile`;
  const moved = before.kind === "new_pull_request" ? now.baseBranch : before.branch;
  return `Someone changed the branch ${inlineCode(moved)} during the run`;
}

/** Fits the target to GitHub's branch rules. A change that they would refuse is not started, but a question is still answered. */
async function withinRules(
  run: ActiveRun,
  context: Omit<Parameters<typeof planPush>[0], "run">,
  deps: Deps<"github">,
): Promise<{ target: Target; push?: PushPlan }> {
  const { target } = context;
  const mayPush =
    TASKS[run.task.kind].changesFiles && target.kind !== "patch" && mayPublishCode(run.access.trust);
  if (!mayPush) return { target };

  const push = await planPush({ ...context, run }, deps);
  if (!push.objection || run.checkpoint) return { target: { ...target, branch: push.branch }, push };
  if (run.task.kind !== "respond_to_mention") throw new RunFailed(push.objection);
  return { target: { ...target, kind: "patch", reason: push.objection } };
}

async function signatureOf(
  { actor, access }: ActiveRun,
  name: string,
  repository: Repo,
  { github }: Deps<"github">,
): Promise<Signature> {
  const trailer = access.userId
    ? `Co-authored-by: ${actor} <${github.emailOf(actor, access.userId)}>`
    : undefined;
  return { name, email: await github.commitEmail(repository), trailer };
}

/** Throws unless the policy lets the run go on now. */
async function checkPolicy(
  run: ActiveRun,
  effective: EffectivePolicy,
  name: string,
  { store }: Deps<"store">,
): Promise<void> {
  const { policy } = effective;
  const refusal = refusalOf(effective, run.access, name);
  if (refusal) throw isRebasing(run) ? new RunFailed(refusal) : new Cancelled(refusal);

  await store.slots.take(run, policy["limits.concurrent_runs"]);
  // The limit may have been raised.
  await store.slots.wake(run.repository.installationId);

  const daily = policy["limits.runs_per_day"];
  if (!run.checkpoint && !(await store.quotas.countToday(run, daily)))
    throw new RunFailed(
      `The installation has had its ${daily} runs for today, by the calendar in UTC. It is \`limits.runs_per_day\` in the policy.`,
    );
}
