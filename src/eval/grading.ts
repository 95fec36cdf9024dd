// Runs a change's real tests: with and without that change, to see whether it makes a task, and on some work, to grade it.

import { basename } from "node:path";
import { usesAuto } from "../config/policy.ts";
import { FileError } from "../config/text-file.ts";
import { readChangedFiles } from "../evidence/changed-files.ts";
import { kindOf } from "../evidence/file-kinds.ts";
import type { ChangedFile } from "../evidence/hunks.ts";
import { failureOf, PermanentError } from "../run/errors.ts";
import { isCommand, type Test } from "../run/evidence.ts";
import { openSuite, testCommandsOf } from "../runner/evidence/suite.ts";
import { newBundlePath } from "../runner/host.ts";
import { withSetup } from "../runner/run-job.ts";
import { type Clock, type Prepared, startClock } from "../runner/scope.ts";
import { count } from "../text/plain.ts";
import { failingCommandsIn, narrowed, shortfallOf, sortTests } from "./expectation.ts";
import { addsTestsToCode, findNeededNames, isGivenBy, newNamesOf } from "./needed-names.ts";
import { bundleRealChange, layTestsOver } from "./overlay.ts";
import type { Replay, Replays } from "./replays.ts";
import type { Drop, Expectation, PastChange, Task } from "./task.ts";

/** After two whole runs on each side, the tests that decide a task are run this many times more. */
const FURTHER_REPEATS = 2;
/** An old test counts as broken only if it also fails in this many repeats. */
const REPEATS_OF_BROKEN = 2;
const PATHS_NAMED = 5;
/** Wrong code can hang. So tests get a few times as long as with the real change, and some more for a busy machine. */
const TIME = { factor: 5, extraMs: 60_000 };

export async function checkChange(change: PastChange, replays: Replays): Promise<Expectation | Drop> {
  const files = await readChangedFiles(replays.source, change.base, change.head);
  const needed = await findNeededNames(replays.source, change, files);
  if (needed.length > 0) return { reason: "needs a name", detail: needed.join(", ") };
  if (addsTestsToCode(files))
    return {
      reason: "cannot run",
      detail: "It declares tests among its code, where they cannot be told apart.",
    };

  let mayTryAgain = false;
  let refused: string | undefined;
  const tryWith = async (isDated: boolean): Promise<Expectation | Drop> => {
    try {
      await using replay = await replays.open({ ...change, isDated });
      // Under `auto`, the baseline makes that second try itself.
      mayTryAgain = !usesAuto(replay.job.policy);
      const host = {
        ...replay.host,
        onLaterRelease({ pathname }: URL) {
          refused = basename(pathname);
        },
      };
      const tried = await withSetup(replay.job, host, replays.signal, (attempt) =>
        tryChange(change, files, replay, attempt),
      );
      return "reason" in tried ? tried : { ...tried, isDated };
    } catch (error) {
      replays.signal.throwIfAborted();
      if (error instanceof FileError) return { reason: "cannot run", detail: error.message };
      if (!(error instanceof PermanentError)) throw error;
      const cause = refused
        ? `They need ${refused}, which is a later release of the project itself.`
        : failureOf(error).cause;
      return { reason: "cannot run", detail: cause };
    }
  };
  const first = await tryWith(false);
  if (!("reason" in first && first.reason === "cannot run" && mayTryAgain)) return first;
  const second = await tryWith(true);
  return "reason" in second && second.reason === "cannot run" ? first : second;
}

async function tryChange(
  change: PastChange,
  files: ChangedFile[],
  replay: Replay,
  attempt: Prepared,
): Promise<Omit<Expectation, "isDated"> | Drop> {
  const commands = testCommandsOf(attempt);
  const atBase = await replay.unpack();
  const bundle = newBundlePath(attempt.host.dirs);
  await bundleRealChange(atBase, change, bundle);
  const startedAt = Date.now();
  await using real = await openSuite(
    attempt,
    { bundle, base: change.base },
    startClock(attempt.job.policy["limits.verify_timeout"]),
  );
  const durationMs = Date.now() - startedAt;
  const hasPassing = [...real.first.tests.values()].some(({ status }) => status === "passed");
  if (real.first.timedOut || !hasPassing)
    return { reason: "cannot run", detail: `With the real change: ${real.first.failure ?? "no test ran"}.` };

  // This is the very commit on which a harness that does nothing would be graded.
  const onlyTests = newBundlePath(attempt.host.dirs);
  await layTestsOver(atBase, change, commands, onlyTests);
  await using undone = await openSuite(
    attempt,
    { bundle: onlyTests, base: change.base },
    clockFor(durationMs),
  );
  if (undone.first.timedOut)
    return { reason: "cannot run", detail: `Without the change: ${undone.first.failure}.` };
  const rounds = { withChange: [real.first.tests], without: [undone.first.tests] };
  const atFirst = sortTests(rounds, files);
  if ("reason" in atFirst) return atFirst;
  // They may call an old function in a new way. Whoever has written a task's text answers for that.
  const unloaded = [...undone.first.tests.values()].find(
    ({ name, standsFor }) => standsFor === "unloaded" && !real.first.tests.has(name),
  );
  if (unloaded && !change.given && !newNamesOf(files).some((name) => isGivenBy(change.text, name)))
    return { reason: "needs a name", detail: `${unloaded.name} does not load without the change` };

  rounds.withChange.push((await real.repeat("all")).tests);
  rounds.without.push((await undone.repeat("all")).tests);
  const sorted = sortTests(rounds, files);
  if ("reason" in sorted) return sorted;
  const { failToPass, passToPass } = sorted;
  for (let round = 0; round < FURTHER_REPEATS; round += 1) {
    const [withChange, without] = [await real.repeat(failToPass), await undone.repeat(failToPass)];
    // One that is skipped or missing here may only need the tests before it.
    const flaky = failToPass.find(
      ({ name }) =>
        withChange.tests.get(name)?.status === "failed" || without.tests.get(name)?.status === "passed",
    );
    if (flaky) return { reason: "flaky", detail: flaky.name };
  }

  const namesOf = (tests: Test[]) => tests.map(({ name }) => name);
  return {
    ...narrowed({ failToPass: namesOf(failToPass), passToPass: namesOf(passToPass) }, change.given),
    failingCommands: rounds.withChange.flatMap(failingCommandsIn),
    isByExitCode: failToPass.every(isCommand),
    durationMs,
  };
}

export type Grade = { status: "solved" | "unsolved"; reason?: string };

/** Grades the work in `bundle`. */
export async function grade(task: Task, bundle: string, replays: Replays): Promise<Grade> {
  await using replay = await replays.open(task);
  return await withSetup(replay.job, replay.host, replays.signal, async (attempt) => {
    const overlaid = newBundlePath(attempt.host.dirs);
    const { replaced, hasOwnWay } = await layTestsOver(
      await replay.unpack(bundle),
      task,
      testCommandsOf(attempt),
      overlaid,
    );
    const fault = await findFault(task, overlaid, attempt).catch((error) => {
      // The base was set up, and the real change could be tested on it. So this is the work's doing.
      if (error instanceof PermanentError) return `The tests cannot run on it. ${failureOf(error).cause}`;
      throw error;
    });
    if (!fault)
      return {
        status: "solved",
        reason: hasOwnWay ? "It edits no file that the real fix did, so read its diff." : undefined,
      };

    const others = replaced.filter((path) => kindOf(path) !== "test").slice(0, PATHS_NAMED);
    const note =
      others.length > 0
        ? ` Its changes to ${others.join(", ")} were set aside, since such files decide how tests run.`
        : "";
    return { status: "unsolved", reason: fault + note };
  });
}

async function findFault(task: Task, bundle: string, attempt: Prepared): Promise<string | undefined> {
  await using suite = await openSuite(attempt, { bundle, base: task.base }, clockFor(task.durationMs));
  if (suite.first.timedOut) return "The tests do not end in time.";
  let { unfixed, broken } = shortfallOf(task, suite.first.tests);
  if (unfixed.length > 0) return `It leaves ${count(unfixed.length, "test")} failing, such as ${unfixed[0]}.`;
  for (let round = 0; round < REPEATS_OF_BROKEN && broken.length > 0; round += 1) {
    const again = new Set(shortfallOf(task, (await suite.repeat("all")).tests).broken);
    broken = broken.filter((name) => again.has(name));
  }
  return broken.length > 0 ? `It breaks ${count(broken.length, "test")}, such as ${broken[0]}.` : undefined;
}

function clockFor(durationMs: number): Clock {
  return { deadline: Date.now() + TIME.factor * durationMs + TIME.extraMs };
}
