import { join } from "node:path";
import type { Brief } from "../brief/brief.ts";
import { millisecondsOf } from "../config/policy.ts";
import { messageOf } from "../host/errors.ts";
import { failure, type MemoryClaims, type Outcome, type Verdict } from "../store/run.ts";
import { routeTo } from "./gateway/apis.ts";
import { createGateway } from "./gateway/gateway.ts";
import type { Claim } from "./harnesses/driver.ts";
import type { Harness } from "./harnesses/harness.ts";
import { readMemoryClaims } from "./memory-claims.ts";
import { readOut } from "./out-folder.ts";
import type { Confinement } from "./sandbox/backends.ts";
import type { Io } from "./sandbox/process.ts";
import { foldersIn, openSandbox, type Sandbox } from "./sandbox/sandbox.ts";
import { type Checkout, checkOut, collectWork, gitIdentity } from "./workspace.ts";

const MAX_ATTEMPTS = 3;

/** Where one run takes place. */
export type Site = ReturnType<typeof siteIn>;

export type Job = {
  site: Site;
  brief: Brief;
  /** The files of `/session` besides the brief, by name. */
  files: Record<string, string>;
  checkout: Checkout;
  harness: Harness;
  /** Such as `30m`. */
  timeout: string;
};

/** A site in an empty `folder`. `workspace` is the path for the brief, and `bundle` is where the work will be. */
export function siteIn(folder: string, confinement: Confinement) {
  const root = join(folder, "sandbox");
  const { workspace } = confinement.backend.inside(foldersIn(root, ""));
  return { ...confinement, root, workspace, bundle: join(folder, "work.bundle") };
}

/** Carries out a brief. When `signal` aborts, everything is stopped and its reason is thrown. */
export async function runBrief(
  job: Job,
  signal: AbortSignal,
): Promise<{ outcome: Outcome; claims: MemoryClaims }> {
  const deadline = Date.now() + millisecondsOf(job.timeout);
  for (let attempt = 1; ; attempt += 1) {
    await using sandbox = await openSandbox({ ...job.site, source: job.checkout.source });
    await checkOut(sandbox, job.checkout, signal);
    const { mayRetry, memoryUsed, ...claim } = await runHarness(sandbox, job, { signal, deadline });
    if (mayRetry && attempt < MAX_ATTEMPTS) continue;

    if (mayRetry && claim.status === "failed") claim.cause += ` It was tried ${attempt} times.`;
    const claims = await readMemoryClaims(memoryUsed, (name) => readOut(sandbox.host.out, name));
    return { outcome: await withWork(claim, sandbox, job, signal), claims };
  }
}

async function runHarness(
  sandbox: Sandbox,
  { brief, files, checkout, harness, timeout }: Job,
  until: Pick<Io, "signal" | "deadline">,
): Promise<Claim> {
  const session = { ...files, "brief.json": `${JSON.stringify(brief, null, 2)}\n` };
  for (const [name, content] of Object.entries(session)) await sandbox.write("session", name, content);

  const { driver, command, mounts, model } = harness;
  const gateway = model && createGateway(model);
  await using exposed = gateway && (await sandbox.expose(gateway.server));
  const route = model && exposed && routeTo(exposed.url, model.provider.api);

  const launch = driver.start({
    brief,
    inside: sandbox.inside,
    model: route && { name: model.name, baseUrl: route.baseUrl },
  });
  const exit = await sandbox.run({
    command: [...command, ...launch.args],
    env: { ...gitIdentity(checkout), ...route?.env },
    mounts,
    reachesGateway: route !== undefined,
    stdin: launch.stdin,
    stdout: launch.onLine,
    ...until,
  });
  if (exit.timedOut) {
    const remedy = "It is `limits.timeout` in the policy.";
    return failure(`The harness was stopped at its time limit of ${timeout}. ${remedy}`);
  }

  const claim = await launch.conclude(exit, (name) => readOut(sandbox.host.out, name));
  const modelFailure = gateway?.lastFailure();
  if (modelFailure === undefined) return claim;
  return {
    ...failure("The model's provider gave an error.", modelFailure),
    mayRetry: claim.mayRetry,
    memoryUsed: claim.memoryUsed,
  };
}

/** Whatever the harness says, its work is what git shows. */
async function withWork(
  verdict: Verdict,
  sandbox: Sandbox,
  { checkout, site }: Job,
  signal: AbortSignal,
): Promise<Outcome> {
  try {
    return { ...verdict, ...(await collectWork(sandbox, checkout, site.bundle, signal)) };
  } catch (error) {
    signal.throwIfAborted();
    if (verdict.status === "failed") return { ...verdict, hasWork: false };
    return {
      ...failure("The harness's work could not be collected.", messageOf(error)),
      text: verdict.text,
      hasWork: false,
    };
  }
}
