import { storeLfsFilesLocally } from "../environment/git/local-work.ts";
import { planEnvironment, readProject } from "../environment/plan.ts";
import { pathsWithConflictMarkers } from "../git/conflict-markers.ts";
import { copyRepository, type LocalRepository } from "../git/local-repository.ts";
import { Quarantine } from "../git/quarantine.ts";
import { namesIn } from "../git/trees.ts";
import { DRIVERS } from "../harness/drivers.ts";
import { writePrompt } from "../harness/prompt.ts";
import { findSkills } from "../harness/skills.ts";
import { describeConflicts } from "../publish/gate.ts";
import { describeUsage } from "../publish/render/facts.ts";
import { failureOf } from "../run/errors.ts";
import { afterFailure, hasFailedVerify } from "../run/outcome.ts";
import type { Draft, SolveJob } from "../runner/job.ts";
import { runSetup, runSolve } from "../runner/run-job.ts";
import { sessionFiles } from "../runner/turn.ts";
import { createRedactor, redactData } from "../text/redactor.ts";
import { type LocalContext, type LocalOptions, openLocalContext } from "./local-context.ts";
import { localGrants } from "./local-grants.ts";
import { describeOutcome } from "./outcome-text.ts";
import { print, readWords } from "./output.ts";
import { openSkillSources } from "./skills.ts";
import { type PlannedJob, readBrief, terminalJob } from "./terminal-job.ts";

type Options = LocalOptions & { brief?: string; dryRun?: boolean; setupOnly?: boolean };

const EXIT = { done: 0, partial: 0, failed: 1, cancelled: 1, question: 3 };

export async function run(words: string[], options: Options): Promise<void> {
  const task = await readWords(words);
  const hasTask = task.trim() !== "";
  if (hasTask && options.brief) throw new Error("Give a task in words or --brief, not both.");
  if (!hasTask && !options.brief && !options.setupOnly)
    throw new Error('Give a task, as in: familiard run "fix the failing test"');

  const brief = options.brief === undefined ? undefined : await readBrief(options.brief, createRedactor([]));
  await using local = await openLocalContext(options);
  const repository = await copyRepository(options.repo ?? ".", local.folder);
  if (repository.hasUncommitted)
    console.error("The run starts from HEAD, and does not see your uncommitted changes.");
  const grants = localGrants(repository, local);
  for (const notice of grants.notices) console.error(notice);
  const plan = await terminalJob(brief ?? task, repository, local, grants);
  if (options.dryRun) return await showPlan(plan, local, options);
  if (options.setupOnly && plan.policy.setup.length === 0)
    throw new Error("There is no `setup` in .github/familiars.yml or in the operator's policy.");
  const missing = [...(options.setupOnly ? [] : local.missingKeys), ...grants.missingTokens];
  if (missing.length > 0) throw new Error(missing.join("\n"));

  const job = { ...plan, harness: await local.findHarness() };
  const draft = await (options.setupOnly ? runSetup : solveOnce)(job, local.signal);
  const left = draft.bundle && (await leaveBranch(draft.bundle, job.checkout.branch, repository, local));
  const branch = left ? job.checkout.branch : null;
  const withheld = left && left.conflicts.length > 0 ? describeConflicts(left.conflicts) : undefined;
  const outcome = redactData({ ...draft.outcome, withheld }, local.redact);

  print(options, { ...outcome, branch }, () => {
    const work = branch
      ? `The work is on the branch ${branch}. See it with: git diff HEAD...${branch}`
      : "No files were changed.";
    return [
      ...describeOutcome(outcome),
      describeUsage(outcome.usage),
      options.setupOnly ? outcome.status === "done" && "Setup passed." : work,
    ]
      .filter(Boolean)
      .join("\n\n");
  });
  process.exitCode =
    hasFailedVerify(outcome) || outcome.unverified || withheld ? EXIT.failed : EXIT[outcome.status];
}

/** A terminal has no queue that would try again, so after any error the work that was saved is the result. */
async function solveOnce(job: SolveJob, signal: AbortSignal): Promise<Draft> {
  const saved: Draft[] = [];
  return runSolve({ ...job, save: async (draft) => void saved.push(draft) }, signal).catch((error) => {
    const last = saved.at(-1);
    if (!last || signal.aborted) throw error;
    return { ...last, outcome: afterFailure(last.outcome, failureOf(error)) };
  });
}

async function showPlan(plan: PlannedJob, local: LocalContext, options: Options): Promise<void> {
  const { brief, dirs, policy, checkout } = plan;
  await using sources = await openSkillSources(local, checkout);
  const skills = await findSkills(brief.familiar.skills, sources);
  const project = () => readProject(checkout.source, checkout.mainline);
  const { harness } = local.familiar;
  const { hidden, hasSystemPrompt } = DRIVERS[harness.driver];
  const names = await namesIn(checkout.source, checkout.start);
  const { system, task } = writePrompt({
    ...plan,
    hasSystemPrompt,
    inside: dirs.inside,
    files: sessionFiles(plan),
    skills,
    verify: (await planEnvironment(policy, project, async () => [])).verify,
    hidden: names.filter((name) => [...hidden, ...harness.hide].includes(name)),
    packageHosts: plan.registries.map(({ url }) => url.href),
  });
  const prompt = `${system}\n\n${task}`;
  print(options, { brief, prompt }, () => `${JSON.stringify(brief, null, 2)}\n\n${prompt}`);
}

async function leaveBranch(
  bundle: string,
  branch: string,
  repository: LocalRepository,
  { folder }: LocalContext,
): Promise<{ conflicts: string[] }> {
  const work = await Quarantine.receive({ bundle, mirror: repository.source, folder });
  await storeLfsFilesLocally(work, repository);
  await work.copyToBranch(repository.root, branch);
  return {
    conflicts: await pathsWithConflictMarkers({ cwd: work.cwd, start: repository.head, head: work.head }),
  };
}
