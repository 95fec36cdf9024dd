// `familiard doctor --deep`: each familiar fixes a one-line fault in a scratch repository, through its real provider.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Familiar } from "../config/config.ts";
import { git } from "../git/git.ts";
import { copyRepository } from "../git/local-repository.ts";
import { describeCost, describeDuration } from "../publish/render/facts.ts";
import type { Outcome } from "../run/outcome.ts";
import { runJob } from "../runner/run-job.ts";
import type { Checks } from "../setup/checks.ts";
import { count, formatNumber } from "../text/plain.ts";
import { openLocalContext } from "./local-context.ts";
import type { OperatorFiles } from "./operator-files.ts";
import { describeOutcome } from "./outcome-text.ts";
import { waitForStopSignal } from "./signals.ts";
import { terminalJob } from "./terminal-job.ts";

const FILES = {
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "test.js": 'require("node:assert").equal(require("./sum.js")(2, 3), 5);\n',
};
const TASK = "`node test.js` fails. Fix sum.js, and change nothing else.";

/** Used in place of the operator's policy. `verify` has its own copy of the test, since a harness could change `test.js`. */
const POLICY = {
  verify: [`node -e '${FILES["test.js"].trim()}'`],
  prove: false,
  limits: { timeout: "5m", requests: 20, tokens: 500_000 },
};

export const DEEP_NOTICE = `This spends money: each familiar does one small task with its real model, in at most ${POLICY.limits.requests} requests. Ctrl-C stops it.`;

export async function tryFamiliars(
  checks: Checks,
  familiars: Familiar[],
  files: OperatorFiles,
): Promise<void> {
  let isStopped = false;
  void waitForStopSignal().then(() => {
    isStopped = true;
  });
  for (const familiar of familiars)
    if (!isStopped) await checks.check(`task for ${familiar.id}`, () => tryFamiliar(familiar, files));
}

/** Returns what was measured, or throws why the fault was not fixed. */
async function tryFamiliar({ id }: Familiar, files: OperatorFiles): Promise<string> {
  await using local = await openLocalContext({ familiar: id }, files);
  const missing = local.missingKeys(local.familiar);
  if (missing.length > 0) throw new Error(missing.join("\n"));
  const repository = await copyRepository(await makeRepository(local.folder), local.folder);
  // Only the familiar is tried: none of the operator's policy or servers, and no reviewer.
  const familiar = {
    ...local.familiar,
    reviewer: undefined,
    harness: { ...local.familiar.harness, remoteServers: {} },
  };
  const config = { ...local.config, policy: POLICY, registries: {} };
  const { job, host } = await terminalJob(TASK, repository, { ...local, familiar, config });
  host.emit = ({ text, isUrgent }) => void (isUrgent && console.error(text));
  const { outcome } = await runJob(job, host, local.signal);

  if (outcome.verification?.kind === "passed") return `fixed the fault: ${measuresOf(outcome)}`;
  throw new Error(
    [`It did not fix the fault: ${measuresOf(outcome)}`, ...describeOutcome(outcome)]
      .filter(Boolean)
      .join("\n"),
  );
}

async function makeRepository(parent: string): Promise<string> {
  const cwd = join(parent, "sum");
  await mkdir(cwd);
  for (const [name, text] of Object.entries(FILES)) await writeFile(join(cwd, name), text);
  await git(["init", "--quiet", "--template=", "--initial-branch=main"], { cwd });
  await git(["add", "."], { cwd });
  await git(
    ["-c", "user.name=familiard", "-c", "user.email=doctor@familiard.invalid", "commit", "--message=Add sum"],
    { cwd },
  );
  return cwd;
}

function measuresOf({ durationMs = 0, usage }: Outcome): string {
  if (!usage?.requests) return `${describeDuration(durationMs)}, with no request to a model`;
  const { requests, input, output, cacheRead, cacheWrite, cost } = usage;
  const read = input + cacheRead + cacheWrite;
  return [
    describeDuration(durationMs),
    count(requests, "request"),
    `${formatNumber(read)} tokens in and ${formatNumber(output)} out`,
    `${Math.round((100 * cacheRead) / (read || 1))}% from the cache`,
    cost === undefined ? "unpriced" : describeCost(cost),
  ].join(", ");
}
