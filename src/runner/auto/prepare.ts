// Gets the harness's checkout ready when `setup` or `verify` is `auto`. A run that may change files also gets the baseline.

import { join } from "node:path";
import { commandsToPass, NO_TESTS } from "../../environment/baseline.ts";
import { differencesOf, reportOfBaseline, reportOfPlan } from "../../environment/report.ts";
import { setupInputTest } from "../../environment/setup-inputs.ts";
import type { Snapshot } from "../../environment/snapshot.ts";
import { Downloads } from "../../gateway/downloads.ts";
import type { AsyncDisposableStack } from "../../host/disposal.ts";
import { describeCommand, SetupFailed } from "../commands.ts";
import type { Attempt, Prepared } from "../scope.ts";
import { servicesOf, withCommands } from "../services.ts";
import {
  findOrBuild,
  findUsable,
  haveInputsChanged,
  keepWarm,
  privateCache,
  startFromSnapshot,
} from "../snapshots.ts";
import { Toolbox } from "../toolbox.ts";
import { planOf } from "./plan.ts";
import { recipeOf, setUp } from "./snapshot.ts";

type Options = { willVerify: boolean; isOnlyForVerify: boolean; pins: AsyncDisposableStack };

export async function prepareAuto(
  bare: Prepared,
  { willVerify, isOnlyForVerify, pins }: Options,
): Promise<Prepared> {
  const { job, host, gateway, workspace } = bare;
  const { policy, commits } = job;
  const plan = await planOf(bare);
  const hasJobs = plan.jobs.length + plan.awaited.length > 0;
  const whyNoVerify =
    policy.verify === "auto"
      ? [NO_TESTS, ...plan.notRun.slice(0, 3).map(({ name, reason }) => `\`${name}\`: ${reason}`)].join(" ")
      : undefined;
  if (!hasJobs && plan.setup.length === 0) {
    await workspace.checkOut();
    return { ...bare, report: reportOfPlan(plan), plan: { ...bare.plan, whyNoVerify } };
  }

  const installs = plan.setup.flatMap(({ steps }) =>
    steps.flatMap(({ role, script }) => (role === "install" ? script : [])),
  );
  const isInput = setupInputTest({ setup: installs, inputs: bare.plan.inputs });
  const startedAt = Date.now();
  const cache = host.snapshots ?? privateCache(host);
  // A snapshot that only this job uses needs no checkout for a harness, unless the job has one.
  const forItself = isOnlyForVerify ? { ...plan, setup: [] } : plan;
  const whole = recipeOf(host.snapshots ? plan : forItself, hasJobs, isInput);
  // A question waits for no tests, but takes a snapshot whose tests have been run.
  const recipe =
    willVerify || pins.use(await findUsable(bare, whole, cache)) ? whole : recipeOf(plan, false, isInput);
  // A pull request that needs other packages gets a snapshot for itself, unless it comes from a fork.
  const needsOwn =
    !commits.isFork && (await haveInputsChanged(bare, isInput, commits.mainline, commits.start));
  const ofMainline =
    needsOwn && willVerify ? pins.use(await findOrBuild(bare, recipe, cache))?.snapshot : undefined;
  const snapshot = needsOwn
    ? await startFromSnapshot(
        bare,
        recipeOf(forItself, hasJobs && willVerify, isInput),
        privateCache(host),
        pins,
        commits.start,
      )
    : await startFromSnapshot(bare, recipe, cache, pins);
  if (!snapshot?.info.auto) throw new Error("The snapshot was not made by auto.");
  if (!needsOwn || ofMainline) keepWarm(bare, recipe);

  const trusted = needsOwn ? ofMainline : snapshot;
  gateway.downloads = downloadsOf(snapshot, ofMainline && downloadsOf(ofMainline));
  gateway.keepReadable(trusted?.info.hosts ?? []);
  const { failure, services, jobs } = snapshot.info.auto;
  const tools = [...snapshot.info.auto.tools, ...(ofMainline?.info.auto?.tools ?? [])];
  if (failure && policy.setup !== "auto" && !needsOwn && !commits.isFork) throw new SetupFailed(failure);
  const exports =
    host.dirs.backend.hasFixedPaths || isOnlyForVerify
      ? snapshot.info.exports
      : await setUpInPlace(bare, snapshot);
  bare.clock.deadline += Date.now() - startedAt;

  const { baseline } = trusted?.info.auto ?? {};
  const report =
    baseline && trusted ? reportOfBaseline(plan, baseline, tools, trusted.info.commit) : reportOfPlan(plan);
  if (baseline) host.saveReport?.(report);
  return {
    ...bare,
    ...{ exports, tools, report, setupFailure: failure },
    services: withCommands(servicesOf(policy, services), tools),
    auto: baseline && trusted && { baseline, snapshot: trusted, recordedAt: snapshot.info.commit },
    plan: {
      ...bare.plan,
      setup: jobs.flatMap(({ steps }) => steps.flatMap(({ script, title }) => (script ? title : []))),
      verify: commandsToPass(
        (baseline?.runs ?? []).flatMap(({ job, result }) => (result.problem ? [] : job)),
      ),
      whyNoVerify: baseline?.runs.flatMap(({ result }) => result.problem ?? [])[0] ?? whyNoVerify,
    },
    notes: [
      ...bare.notes,
      ...differencesOf(tools),
      ...snapshot.info.notes,
      ...(failure ? [`Setting up failed, so dependencies may be missing: ${describeCommand(failure)}.`] : []),
    ],
  };
}

function downloadsOf({ folder, info }: Snapshot, others?: Downloads): Downloads {
  return new Downloads(join(folder, "downloads"), info.auto?.downloadHosts, others);
}

/** Where each sandbox has other paths, what was installed in one does not work in the next. */
async function setUpInPlace(attempt: Attempt, { info }: Snapshot): Promise<Record<string, string>> {
  const { sandbox, workspace } = attempt;
  await sandbox.resetWorkFolders();
  await workspace.checkOut();
  if (attempt.job.commits.isFork) return {};
  const { exports } = await setUp(attempt, sandbox, info.auto?.jobs ?? [], new Toolbox(attempt), {
    stage: "verify",
  });
  await workspace.setAsideSetup();
  return exports;
}
