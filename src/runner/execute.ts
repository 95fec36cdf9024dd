import type { Familiar } from "../config/config.ts";
import type { Deps } from "../deps.ts";
import { lookUpRepository, syncMirror } from "../github/repositories.ts";
import { startAhead } from "../host/concurrency.ts";
import { AsyncDisposableStack } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import { type EffectivePolicy, refusalOf } from "../policy/policies.ts";
import { showWorkingCheck } from "../publish/progress.ts";
import { planPush } from "../publish/push-rules.ts";
import { mayPublishCode } from "../run/access.ts";
import { Cancelled, ConfigError, RunFailed } from "../run/errors.ts";
import type { Signature } from "../run/inputs.ts";
import { pullNumberOf, threadOf } from "../run/origin.ts";
import { type ActiveRun, hasBeenPaidFor } from "../run/run.ts";
import { TASKS } from "../run/task.ts";
import type { Repo } from "../run/thread.ts";
import { storeEnding } from "./checkpoints.ts";
import type { RunContext } from "./context.ts";
import { dirsIn } from "./job.ts";
import { rebaseRun } from "./rebase-run.ts";
import { startReporter } from "./reporter.ts";
import { solveRun } from "./solve-run.ts";
import { startSupplies } from "./supplies.ts";
import { findTarget } from "./target.ts";

/** What is put on `cleanup` is released once the run's publication has been queued. */
type Options = { cleanup: AsyncDisposableStack; signal: AbortSignal };

/** Takes a claimed run to its stored outcome: reads the policy, fetches the repository, and solves or rebases. */
export async function execute(run: ActiveRun, { cleanup, signal }: Options, deps: Deps): Promise<void> {
  const { config, policies, github, mirrors, store } = deps;
  const familiar = config.familiars.find(({ id }) => id === run.familiar);
  const harness = deps.harnesses.get(run.familiar);
  if (!familiar || !harness)
    throw new ConfigError(`${run.familiar} is no longer in the operator's configuration.`);

  const repository = await lookUpRepository(github, run.repository);
  const sync = (signal: AbortSignal) =>
    syncMirror(repository, pullNumberOf(run), { github, mirrors, signal });
  // A first fetch waits for the policy, so that a repository where familiard is switched off is never copied.
  using early = mirrors.has(repository.id) ? startAhead(sync, signal) : undefined;
  const effective = await policies.of(repository);
  await checkPolicy(run, effective, familiar.displayName, deps);

  // The run need not wait for GitHub to show that it has started, but its ending must come after.
  await using notices = new AsyncDisposableStack();
  const reporter = notices.use(startReporter(run, deps));
  notices.adopt(
    store.queues.removeNotice(run).catch(() => {}),
    (pending) => pending,
  );

  const client = github.client(repository);
  const fetching = (early?.result ?? sync(signal)).then((mirror) => ({ client, repository, mirror }));
  const { policy } = effective;
  const [current, signature] = await Promise.all([
    findTarget(run, { policy, familiars: config.familiars, client }, fetching),
    signatureOf(run, familiar, repository, deps),
  ]);
  const handles = await fetching;
  // Saved work stays on the commit that it was made on. If the branch has moved since, the push will notice.
  const found = run.state !== "rebasing" && run.checkpoint ? run.inputs.target : current;
  const { target, push } = await withinRules(run, { target: found, policy, signature, handles }, deps);
  if (threadOf(run) && target.kind !== "new_pull_request")
    notices.adopt(showWorkingCheck(run, target.start, deps), (pending) => pending);

  const dirs = dirsIn(cleanup.use(await scratchFolder(deps.scratch)).path, deps.backend);
  const { supplies } = cleanup.use(startSupplies(run, { effective, handles, target, dirs, signal }, deps));
  const context: RunContext = {
    effective,
    familiar,
    harness,
    handles,
    target,
    signature,
    push,
    dirs,
    supplies,
    reporter,
    signal,
  };
  const ending = await (run.state === "rebasing"
    ? rebaseRun(run, context, deps)
    : solveRun(run, context, deps));
  await notices.disposeAsync();
  await storeEnding(run, ending, context, deps);
}

/** Fits the target to GitHub's branch rules. A change that they would refuse is not started, but a question is still answered. */
async function withinRules(
  run: ActiveRun,
  context: Omit<Parameters<typeof planPush>[0], "run">,
  deps: Deps<"github">,
): Promise<Pick<RunContext, "target" | "push">> {
  const { target } = context;
  const mayPush =
    TASKS[run.task.kind].changesFiles && target.kind !== "patch" && mayPublishCode(run.access.trust);
  if (!mayPush) return { target };

  const push = await planPush({ ...context, run }, deps);
  if (!push.objection || hasBeenPaidFor(run)) return { target: { ...target, branch: push.branch }, push };
  if (run.task.kind !== "respond_to_mention") throw new RunFailed(push.objection);
  return { target: { ...target, kind: "patch", reason: push.objection } };
}

async function signatureOf(
  { actor, access }: ActiveRun,
  familiar: Familiar,
  repository: Repo,
  { github }: Deps<"github">,
): Promise<Signature> {
  return {
    name: familiar.displayName,
    email: await github.commitEmail(repository),
    trailer: access.userId ? `Co-authored-by: ${actor} <${github.emailOf(actor, access.userId)}>` : undefined,
  };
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
  if (refusal) throw run.state === "rebasing" ? new RunFailed(refusal) : new Cancelled(refusal);

  await store.slots.take(run, policy["limits.concurrent_runs"]);
  // The limit may have been raised.
  await store.slots.wake(run.repository.installationId);

  const daily = policy["limits.runs_per_day"];
  if (!hasBeenPaidFor(run) && !(await store.quotas.countToday(run, daily)))
    throw new RunFailed(
      `The installation has had its ${daily} runs for today, by the calendar in UTC. It is \`limits.runs_per_day\` in the policy.`,
    );
}
