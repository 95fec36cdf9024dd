// Evidence from outside the harness's reach: what `verify` does on the base, with and without the change's tests.

import { isManifest } from "../environment/setup-inputs.ts";
import { bundleOverlay } from "../git/overlay.ts";
import { listTree, readFiles } from "../git/trees.ts";
import { messageOf } from "../host/errors.ts";
import {
  type ChangedFile,
  changesInlineTests,
  isTestPath,
  mayBeProductData,
  weakenedTests,
} from "../review/test-files.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import {
  type CommandResult,
  hasPassed,
  type OnBase,
  type Outcome,
  type Proof,
  resultsOf,
} from "../run/outcome.ts";
import { type Change, openChange } from "./change.ts";
import { newBundlePath } from "./host.ts";
import type { Prepared } from "./scope.ts";
import { verifyBundle } from "./verify.ts";

/** Limits on the changed files that are searched for the names of tests. */
const MAX_FILES = 1000;
const MAX_FILE_BYTES = 1024 * 1024;
const MAX_NAMED = 100;

/** Something kept `verify` from showing anything. The message completes "It is not known whether…, because". */
class Inconclusive extends Error {}

/** Adds a proof to work that has passed `verify`. For work that has failed it, finds out whether the base fails too. It never fails a run. */
export async function prove(attempt: Prepared, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { host, signal } = attempt;
  const { candidate, outcome } = checkpoint;
  const failed = outcome.verification?.kind === "failed" ? outcome.verification : undefined;
  const evidence: Pick<Outcome, "proof" | "weakened" | "verification"> = { proof: undefined };
  if (!candidate) return { ...checkpoint, stage: "finished" };
  try {
    await using change = await openChange(attempt, candidate);
    const files = await readChangedFiles(change);
    evidence.weakened = namesOfWeakened(files);
    if (failed)
      evidence.verification = {
        ...failed,
        onBase: failed.onBase ?? (await compareWithBase(failed.results, change, attempt)),
      };
    else evidence.proof = await findProof(files, change, attempt);
  } catch (error) {
    signal.throwIfAborted();
    host.emit({ type: "stage", text: `Could not try the base: ${messageOf(error)}` });
    if (!failed) evidence.proof = { verdict: "unknown", reason: "they could not be run there" };
  }
  return { ...checkpoint, stage: "finished", outcome: { ...outcome, ...evidence } };
}

/** Finds which of the work's failing commands also fail on the base. */
async function compareWithBase(
  results: CommandResult[],
  change: Change,
  attempt: Prepared,
): Promise<OnBase | undefined> {
  const failing = new Set(results.filter((result) => !hasPassed(result)).map(({ command }) => command));
  const failures = await failuresWith([], change, attempt);
  const onBase = failures.map(({ command }) => command);
  // Where `setup` fails, no command is tried.
  const isComparable = failures.every(({ command, isSetup }) => failing.has(command) || !isSetup);
  return isComparable
    ? { commit: change.base, failing: onBase.filter((command) => failing.has(command)) }
    : undefined;
}

function namesOfWeakened(files: ChangedFile[]): Outcome["weakened"] {
  const { deleted, skipped } = weakenedTests(files);
  const named = (names: string[]) => (names.length > 0 ? names.slice(0, MAX_NAMED) : undefined);
  return deleted.length + skipped.length > 0
    ? { deleted: named(deleted), skipped: named(skipped) }
    : undefined;
}

function findProof(files: ChangedFile[], change: Change, attempt: Prepared): Promise<Proof> {
  return verdictOn(files, change, attempt).catch((error): Proof => {
    if (!(error instanceof Inconclusive)) throw error;
    return { verdict: "unknown", reason: error.message };
  });
}

async function verdictOn(files: ChangedFile[], change: Change, attempt: Prepared): Promise<Proof> {
  const { base, paths } = change;
  const tests = paths.filter(isTestPath);
  const deleted = new Set(files.filter(({ after }) => after === undefined).map(({ path }) => path));
  const hasInlineTests = files.some(
    ({ path, before = "", after = "" }) => !isTestPath(path) && changesInlineTests(before, after),
  );
  const unlessMixed = (proof: Proof): Proof =>
    hasInlineTests ? { verdict: "unknown", reason: "they are in the same files as the code" } : proof;

  if (tests.every((path) => deleted.has(path))) return unlessMixed({ verdict: "no_tests" });
  // The base with these tests is the work itself, which has passed.
  if (tests.length === paths.length) return { verdict: "unproven", base, isOnlyTests: true };
  if (tests.every(mayBeProductData))
    throw new Inconclusive("its only tests are data, which may be a part of the product");
  const [failure] = await failuresWith(tests, change, attempt);
  if (!failure) return unlessMixed({ verdict: "unproven", base });
  // Such a manifest is laid over the base without its lock file, which is not among the tests.
  if (failure.isSetup && tests.some(isManifest))
    throw new Inconclusive("`setup` fails with only its tests, which have a manifest of their own");
  if ((await failuresWith([], change, attempt)).length > 0)
    throw new Inconclusive("`verify` fails on the base by itself");
  return { verdict: "proven", base, failure };
}

/** The commands that fail on the base, with `paths` laid over it. */
async function failuresWith(
  paths: string[],
  { work, base, paths: changed }: Change,
  attempt: Prepared,
): Promise<CommandResult[]> {
  const { host } = attempt;
  host.emit({
    type: "stage",
    text: `prove: the base, ${paths.length > 0 ? "with the change's tests" : "by itself"}`,
  });
  const bundle = newBundlePath(host.dirs);
  await bundleOverlay(work, base, paths, bundle);

  const results = resultsOf(await verifyBundle(attempt, bundle, changed));
  if (results.length === 0) throw new Inconclusive("`verify` cannot run on the base");
  if (results.some(({ timedOut }) => timedOut)) throw new Inconclusive("`limits.verify_timeout` ran out");
  return results.filter((result) => !hasPassed(result));
}

/** A file that is too large is given as empty. */
async function readChangedFiles({ work: { cwd, head }, base, paths }: Change): Promise<ChangedFile[]> {
  const wanted = paths.filter((path) => !path.includes("\n")).slice(0, MAX_FILES);
  if (wanted.length === 0) return [];
  const readAt = async (commit: string) => {
    const entries = await listTree(
      cwd,
      commit,
      wanted.map((path) => `:(literal)${path}`),
    );
    const small = entries.filter(({ mode, size }) => mode.startsWith("100") && size <= MAX_FILE_BYTES);
    const texts = await readFiles(
      cwd,
      commit,
      small.map(({ path }) => path),
    );
    return new Map(entries.map(({ path }) => [path, texts.get(path) ?? ""]));
  };
  const [before, after] = await Promise.all([readAt(base), readAt(head)]);
  return wanted.map((path) => ({ path, before: before.get(path), after: after.get(path) }));
}
