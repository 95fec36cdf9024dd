// The first step of a flow: gets the harness's checkout ready, from a snapshot where there is one. This file has the case of
// the policy's own commands, and `auto/prepare.ts` that of `auto`.

import { usesAuto } from "../config/policy.ts";
import { linkedContentOf } from "../environment/git/dependencies.ts";
import { differencesOf } from "../environment/report.ts";
import { setupInputTest } from "../environment/setup-inputs.ts";
import type { Snapshot } from "../environment/snapshot.ts";
import { activationOf } from "../environment/toolchains/activation.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import type { CommandResult } from "../run/outcome.ts";
import { inlineCode } from "../text/markdown.ts";
import { prepareAuto } from "./auto/prepare.ts";
import { describeCommand, runSetupLines, SetupFailed } from "./commands.ts";
import { type Attempt, openCheckout, type Prepared } from "./scope.ts";
import { serversOf, servicesOf, withCommands } from "./services.ts";
import {
  haveInputsChanged,
  keepWarm,
  privateCache,
  type Recipe,
  snapshotIdOf,
  startFromSnapshot,
} from "./snapshots.ts";
import { Toolbox } from "./toolbox.ts";

/** With `isOnlyForVerify`, no harness will run, so `setup` is needed only if there is something to verify. */
type Options = { isOnlyForVerify?: boolean; willVerify?: boolean };

export async function prepare(
  attempt: Attempt,
  { isOnlyForVerify = false, willVerify = true }: Options = {},
): Promise<Prepared & AsyncDisposable> {
  const { job, host, workspace } = attempt;
  const { setup, verify, setup_inputs } = job.policy;
  // A submodule may hold manifests, which a comparison of two commits does not show.
  const submodules = linkedContentOf({ ...job.commits, ...host }).flatMap(({ declared }) =>
    declared.map(({ path }) => `/${path}`),
  );
  const plan = {
    setup: setup === "auto" ? [] : setup,
    verify: verify === "auto" ? [] : verify,
    inputs: [...setup_inputs, ...submodules],
  };
  const notes = [...job.notes, ...host.dependencies.notes];
  const bare: Prepared = { ...attempt, plan, notes, exports: {}, tools: [], services: {}, conversation: {} };

  await using pins = new AsyncDisposableStack();
  if (isOnlyForVerify && verify.length === 0) {
    await workspace.checkOut();
    return transferResources(pins, bare);
  }
  const prepared = usesAuto(job.policy)
    ? await prepareAuto(bare, { willVerify, isOnlyForVerify, pins })
    : await runOwnSetup(await withTools(bare), willVerify && verify.length > 0, pins);
  return transferResources(pins, prepared);
}

/** The policy's `toolchains`, and the servers of its services. A first line of `setup` puts them on `PATH`. */
async function withTools(bare: Prepared): Promise<Prepared> {
  const { job, plan, notes } = bare;
  const services = servicesOf(job.policy);
  const toolbox = new Toolbox(bare);
  const toolchains = Object.entries(job.policy.toolchains).map(([name, version]) => ({ name, version }));
  await toolbox.provide([...serversOf(services), ...toolchains]);
  const { tools } = toolbox;
  const activation = tools.flatMap(activationOf).join("; ");
  return {
    ...bare,
    tools,
    services: withCommands(services, tools),
    plan: { ...plan, setup: activation ? [activation, ...plan.setup] : plan.setup },
    notes: [...notes, ...differencesOf(tools)],
  };
}

function recipeOf({ plan, tools }: Prepared): Recipe {
  const spares = plan.verify.length > 0 ? 2 : 1;
  if (plan.setup.length === 0) return { key: [], spares, isInput: () => false };
  return {
    key: plan.setup,
    spares,
    isInput: setupInputTest(plan),
    async make(scope, { sandbox, workspace }) {
      const { exports, hosts, failed } = await runSetupLines(
        { ...scope, tools },
        sandbox,
        plan.setup,
        "setup",
      );
      if (failed) throw new SetupFailed(failed);
      return { exports, hosts, ...(await workspace.setAsideSetup()) };
    },
  };
}

async function runOwnSetup(
  prepared: Prepared,
  willVerify: boolean,
  pins: AsyncDisposableStack,
): Promise<Prepared> {
  const {
    job: { commits },
    host,
    workspace,
    gateway,
  } = prepared;
  const recipe = recipeOf(prepared);
  const snapshot = await startFromSnapshot(
    prepared,
    recipe,
    host.snapshots ?? privateCache(host),
    pins,
  ).catch((error) => (error instanceof SetupFailed ? error : Promise.reject(error)));
  if (snapshot instanceof SetupFailed) {
    if (snapshot.result.timedOut || commits.start === commits.mainline) throw snapshot;
    await workspace.checkOut();
    return commits.isFork
      ? withoutForkSetup(prepared, snapshot.result)
      : setUpOwnCommit(prepared, willVerify, pins);
  }

  keepWarm(prepared, recipe);
  if (!snapshot) {
    await workspace.checkOut();
    return prepared;
  }
  const { commit, exports, notes, hosts } = snapshot.info;
  gateway.keepReadable(hosts);
  const started = { ...prepared, start: { snapshot, isPristine: true } };
  const isUpToDate =
    !recipe.make ||
    (host.dirs.backend.hasFixedPaths &&
      !(await haveInputsChanged(prepared, recipe.isInput, commit, commits.start)));
  const asOnMainline = { ...started, exports, notes: [...prepared.notes, ...notes] };
  if (isUpToDate || (commits.isFork && !willVerify)) return asOnMainline;
  return commits.isFork ? setUpFork(asOnMainline, snapshot, pins) : setUpOwnCommit(started, willVerify, pins);
}

/** The cause may be what is withheld from a fork. A question or a review needs no `setup`. */
function withoutForkSetup(prepared: Prepared, setupFailure: CommandResult): Prepared {
  const whyNoVerify = `\`setup\` fails on the default branch, with what a fork's pull request is given: ${describeCommand(setupFailure)}. Its output is in the run's log.`;
  return {
    ...prepared,
    plan: { ...prepared.plan, setup: [], verify: [], whyNoVerify },
    notes: [...prepared.notes, whyNoVerify],
    setupFailure,
  };
}

/** A fork's `setup` runs in a sandbox of its own, and serves only `verify`. The harness keeps what the mainline's made. */
async function setUpFork(
  prepared: Prepared,
  snapshot: Snapshot,
  pins: AsyncDisposableStack,
): Promise<Prepared> {
  const { sandbox, workspace, exports } = prepared;
  await using apart = await openCheckout(prepared);
  await snapshot.copyTo(apart.sandbox.host);
  await apart.workspace.moveToStart(snapshot.info.made);
  const ready = await setUpOwnCommit(
    { ...prepared, sandbox: apart.sandbox, workspace: apart.workspace },
    true,
    pins,
  );
  return { ...ready, sandbox, workspace, exports };
}

/** Runs `setup` on the run's own start, which may be a pull request's. The result is kept for this run's `verify` alone. */
async function setUpOwnCommit(
  prepared: Prepared,
  willVerify: boolean,
  pins: AsyncDisposableStack,
): Promise<Prepared> {
  const { job, sandbox, workspace, plan, start: earlier } = prepared;
  const runSetup = () =>
    runSetupLines(prepared, sandbox, plan.setup, job.commits.isFork ? "fork setup" : "setup");
  let { exports, hosts, failed, refusedHosts } = await runSetup();
  if (failed && !failed.timedOut && earlier) {
    // A line such as `mkdir build` fails only because of what the snapshot has.
    await sandbox.resetWorkFolders();
    await workspace.checkOut();
    ({ exports, hosts, failed, refusedHosts } = await runSetup());
  }
  // A harness can repair what a pull request broke, but not what fails on the mainline too.
  const { start, mainline } = job.commits;
  const isMainline = start === mainline;
  if (failed && (failed.timedOut || !earlier || isMainline)) throw new SetupFailed(failed);

  // A pull request's `setup` could name any host, to which the harness could then send what it has read.
  const trustedHosts = [...new Set([...(earlier?.snapshot.info.hosts ?? []), ...(isMainline ? hosts : [])])];
  prepared.gateway.keepReadable(trustedHosts);

  const setAside = await workspace.setAsideSetup();
  const ready = { ...prepared, exports, notes: [...prepared.notes, ...setAside.notes] };
  if (failed)
    return {
      ...ready,
      setupFailure: failed,
      notes: [
        ...ready.notes,
        `\`setup\` failed on the commit that the run started from: ${describeCommand(failed)}.`,
        ...(refusedHosts.length > 0
          ? [
              `A fork's \`setup\` can only download from the hosts that the default branch's reached, and not from ${refusedHosts.map(inlineCode).join(", ")}.`,
            ]
          : []),
      ],
    };
  if (!willVerify) return ready;

  const record = { commit: start, exports, ...setAside, hosts: trustedHosts };
  const { snapshot } = pins.use(
    await privateCache(prepared.host).add(
      { ...snapshotIdOf(prepared, { key: plan.setup }), key: "own" },
      sandbox.host,
      "copy",
      record,
    ),
  );
  return { ...ready, start: { snapshot, isPristine: false } };
}
