// Keeps the schedulers in step with each repository's policy, and turns their firings into runs.

import { enabledSchedules } from "../config/schedules.ts";
import type { Deps } from "../deps.ts";
import { lookUpRepository } from "../github/repositories.ts";
import { isServed } from "../policy/layers.ts";
import { UnreadablePolicy } from "../policy/policies.ts";
import { isPolicyRepository } from "../policy/policy-file.ts";
import { SCHEDULED_ACCESS } from "../run/access.ts";
import { classify, PermanentError, TransientError } from "../run/errors.ts";
import { inboxKeyOf } from "../run/origin.ts";
import { type Request, runIdOf } from "../run/request.ts";
import { awaitsPerson, isSettled } from "../run/run.ts";
import { type Repo, repoName } from "../run/thread.ts";
import { momentAt } from "../run/trigger.ts";
import type { Consumer } from "../store/queues.ts";
import type { Firing } from "../store/schedules.ts";

/** Reading one policy takes about five requests, of the 5,000 that an installation has in an hour. */
const MAX_READ_IN_A_SWEEP = 40;

type ScheduleDeps = Deps<"config" | "github" | "policies" | "store" | "log" | "redactRequest" | "timings">;

/** Reads a repository's schedules anew, and returns them. While its policy cannot be read, they stay as they are. */
export async function syncSchedules(repo: Repo, { policies, store }: ScheduleDeps, stamp?: unknown) {
  await using _lease = await store.lease(`schedules:${repo.id}`);
  const schedules = await policies.of(repo).then(
    ({ policy }) => (policy.enabled ? enabledSchedules(policy.schedules) : []),
    (error) => (error instanceof UnreadablePolicy ? undefined : Promise.reject(error)),
  );
  await store.schedules.set(repo, schedules, stamp);
  return schedules;
}

/**
 * Finds the policies that may have changed without a `push` delivery: by when each repository was last pushed to. If it could not
 * read an installation for now, it throws once it has read the others.
 */
export async function sweepSchedules(deps: ScheduleDeps): Promise<void> {
  const { config, github, store, log } = deps;
  await using _lease = await store.lease("schedule-sweep");
  const unread: string[] = [];
  for (const { id, owner, isSuspended } of await github.installations()) {
    if (isSuspended || !isServed(config, owner)) continue;
    if ((await store.quotas.pauseLeft(id)) > 0) unread.push(owner);
    else
      await syncInstallation(id, deps).catch((err) => {
        log.warn({ owner, err }, "Could not read an installation's schedules");
        if (classify(err) !== "fail") unread.push(owner);
      });
  }
  if (unread.length > 0) throw new TransientError(`Those of ${unread.join(", ")} have yet to be read.`);
}

export async function syncInstallation(installationId: number, deps: ScheduleDeps): Promise<void> {
  const { config, github, store } = deps;
  const repos = await github.repositoriesOf(installationId);
  const shared = [
    repos.find(({ name }) => isPolicyRepository(name))?.pushedAt,
    config.policy,
    config.installations,
    config.locked,
  ];
  const stampOf = ({ name, pushedAt }: (typeof repos)[number]) => [name, pushedAt, shared];

  const outdated = await store.schedules.outdated(repos, stampOf);
  // Busy repositories must not keep the others from ever being read.
  const next = outdated.map((repo) => ({ repo, turn: Math.random() })).sort((a, b) => a.turn - b.turn);
  for (const { repo } of next.slice(0, MAX_READ_IN_A_SWEEP)) {
    // GitHub gives the time in seconds, and its reads lag, so a policy that is read just after a push may be stale.
    // It then gets no stamp, and a later sweep reads it again.
    const isUpToDate =
      Date.now() - Date.parse(repo.pushedAt) > 1000 + deps.timings.githubLagMs || repo.pushedAt === "";
    await syncSchedules(repo, deps, isUpToDate ? stampOf(repo) : undefined);
  }
}

/** Consumes the queue of firings. The run's id comes from the job's, so a firing that is handled twice makes one run. */
export function createFiringHandler(deps: ScheduleDeps): Consumer<Firing> {
  const { config, github, store, log, redactRequest } = deps;
  return {
    concurrency: 4,
    async handle({ repo: known, schedule: stored }, _tries, jobId) {
      const { name } = stored;
      const repo = await lookUpRepository(github, known).catch((error) =>
        error instanceof PermanentError ? undefined : Promise.reject(error),
      );
      // It has been deleted, or is no longer ours.
      if (!repo || !isServed(config, repo.owner)) {
        await store.schedules.remove(known, name);
        return store.schedules.set(known, []);
      }

      // With a policy that cannot be read, the run starts and fails, so that someone hears of it.
      const { cloneUrl: _, defaultBranch: __, ...repository } = repo;
      const schedule = ((await syncSchedules(repository, deps)) ?? [stored]).find(
        (each) => each.name === name,
      );
      if (!schedule) return store.schedules.remove(known, name);
      if (schedule.cron !== stored.cron || schedule.timezone !== stored.timezone) return;

      const request: Request = {
        id: runIdOf(`firing ${jobId}`),
        familiar: schedule.familiar ?? config.familiars[0]?.id ?? "",
        repository,
        origin: { kind: "schedule", name },
        task: { kind: "make_change", words: redactRequest.markdown(schedule.task) },
        actor: `the schedule ${name}`,
        actorKind: "system",
        access: SCHEDULED_ACCESS,
        moment: momentAt(),
      };
      const last = (await store.inboxes.allRuns(inboxKeyOf(request))).at(-1);
      const isGivenUp = last && isSettled(last) && (await store.inboxes.cancellationOf(last)) !== undefined;
      if (last && last.id !== request.id && (!isSettled(last) || awaitsPerson(last)) && !isGivenUp)
        return log.info(
          { repository: repoName(repo), schedule: name, run: last.id },
          "Skipped a firing, since its last run is not finished",
        );
      await store.inboxes.submit(request);
    },
  };
}
