import type { Deps } from "../deps.ts";
import { lookUpRepository, syncMirror } from "../github/repositories.ts";
import { AsyncDisposableStack } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import { refusalOf } from "../policy/policies.ts";
import { Cancelled, ConfigError } from "../run/errors.ts";
import { failure, type Outcome } from "../run/outcome.ts";
import type { Run } from "../run/run.ts";
import type { Slot } from "../store/quotas.ts";
import { startReporter } from "./reporter.ts";
import { rebase, solve } from "./session.ts";
import { findTarget } from "./target.ts";
import { noSlot } from "./watch.ts";

/** A run that this worker has. `leftovers` are released once its outcome is on its way. */
export type Taken = { run: Run; slot: Slot; leftovers: AsyncDisposableStack };

/** Reads the policy, fetches the repository, and has the run carried out. */
export async function execute(
  { run, slot, leftovers }: Taken,
  deps: Deps,
  signal: AbortSignal,
): Promise<Outcome> {
  const { policies, github, mirrors, progress, store } = deps;
  const familiar = deps.familiars.get(run.familiar);
  if (!familiar) throw new ConfigError(`${run.familiar} is no longer in the operator's configuration.`);

  const repository = await lookUpRepository(github, run.thread.repo);
  const effective = await policies.of(repository);
  const { policy } = effective;
  const refusal = refusalOf(effective, run.access, familiar.displayName);
  if (refusal) throw new Cancelled(refusal);
  if (!(await slot.confirm(policy["limits.concurrent_runs"]))) throw noSlot();
  if (!run.carried && !(await store.quotas.countToday(run, policy["limits.runs_per_day"]))) {
    const cause = `The installation has had its ${policy["limits.runs_per_day"]} runs for today, by the calendar in UTC. It is \`limits.runs_per_day\` in the policy.`;
    return { ...failure(cause), hasWork: false };
  }

  // The run need not wait for GitHub to show it, but its ending must come after.
  await using notices = new AsyncDisposableStack();
  const alongside = (notice: Promise<void>) => notices.defer(() => notice);
  const { emit } = notices.use(startReporter(run, deps));
  alongside(store.queues.removeNotice(run));

  const mirror = await syncMirror(repository, run.thread, { github, mirrors, signal });
  const place = { client: github.client(repository), repository, mirror };
  const { target, isOpen } = await findTarget(run, place);
  // The delivery that says so may be late, or lost.
  if (run.thread.isOpen && !isOpen)
    throw new Cancelled(`The ${run.thread.kind.replace("_", " ")} was closed.`);
  if (target.kind !== "new_pull_request") alongside(progress.checking(run, target.start));

  const { path: folder } = leftovers.use(await scratchFolder(deps.scratch));
  const context = { ...effective, run, familiar, place, target, folder, emit, signal };
  return await (run.carried ? rebase(run.carried, context, deps) : solve(context, deps));
}
