import { readTokens } from "../config/secrets.ts";
import { commandsToPass } from "../environment/baseline.ts";
import { storeLfsFilesLocally } from "../environment/git/local-work.ts";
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
import { hasFailedVerify, resultsOf, wasVerifyCutShort } from "../run/outcome.ts";
import { planOf } from "../runner/auto/plan.ts";
import type { Host } from "../runner/host.ts";
import { authorsOf, type Job } from "../runner/job.ts";
import { runJob, runSetup, stoppedBy } from "../runner/run-job.ts";
import { sessionFiles } from "../runner/session.ts";
import { createRedactor, redactData } from "../text/redactor.ts";
import { type LocalContext, type LocalOptions, openLocalContext } from "./local-context.ts";
import { describeOutcome, describePictureFiles } from "./outcome-text.ts";
import { print, readWords } from "./output.ts";
import { describePlan } from "./plan-text.ts";
import { openSkillSources } from "./skills.ts";
import { grantsOf, readBrief, terminalJob } from "./terminal-job.ts";

type Options = LocalOptions & { brief?: string; dryRun?: boolean; printPolicy?: boolean };

const EXIT = { done: 0, partial: 0, failed: 1, cancelled: 1, question: 3 };

export async function run(words: string[], options: Options): Promise<void> {
  const task = await readWords(words);
  const hasTask = task.trim() !== "";
  if (hasTask && options.brief) throw new Error("Give a task in words or --brief, not both.");
  if (options.printPolicy && !options.setupOnly) throw new Error("--print-policy goes with --setup-only.");
  if (!hasTask && !options.brief && !options.setupOnly)
    throw new Error('Give a task, as in: familiard run "fix the failing test"');

  const brief = options.brief === undefined ? undefined : await readBrief(options.brief, createRedactor([]));
  await using local = await openLocalContext(options);
  const repository = await copyRepository(options.repo ?? ".", local.folder);
  if (repository.hasUncommitted)
    console.error("The run starts from HEAD, and does not see your uncommitted changes.");
  const { job, host } = await terminalJob(brief ?? task, repository, local);
  const { granted, notices } = grantsOf(job, local);
  for (const notice of notices) console.error(notice);
  if (options.dryRun) return await showPrompt({ job, host }, local, options);
  if (options.setupOnly && job.policy.setup.length === 0 && job.policy.verify !== "auto")
    throw new Error("There is no `setup` in .github/familiars.yml or in the operator's policy.");
  const missing = [
    ...(options.setupOnly ? [] : authorsOf(job).flatMap(local.missingKeys)),
    ...readTokens(local.tokens, granted).missing,
  ];
  if (missing.length > 0) throw new Error(missing.join("\n"));
  if (options.setupOnly) return await showSetup(job, host, local, options);
  const [lacking] = job.reviewer ? local.missingKeys(job.reviewer.familiar) : [];
  if (lacking) console.error(`There will be no second opinion. ${lacking}`);

  // A terminal has no queue that would try again, so after any error, or Ctrl-C, the work that was saved is the result.
  const running = runJob(lacking ? { ...job, reviewer: undefined } : job, host, local.signal);
  const last = await running.catch((error) => {
    if (!host.saved) throw error;
    return stoppedBy(local.signal.aborted ? { cause: "The run was stopped." } : failureOf(error), host.saved);
  });
  const left =
    last.candidate && (await leaveBranch(last.candidate.bundle, job.commits.branch, repository, local));
  const branch = left ? job.commits.branch : null;
  const withheld = left && left.conflicts.length > 0 ? describeConflicts(left.conflicts) : undefined;
  const outcome = redactData({ ...last.outcome, withheld }, local.redact);

  print(options, { ...outcome, branch }, () => {
    const work = branch
      ? `The work is on the branch ${branch}. See it with: git diff HEAD...${branch}`
      : "No files were changed.";
    return [...describeOutcome(outcome), describePictureFiles(outcome), describeUsage(outcome.usage), work]
      .filter(Boolean)
      .join("\n\n");
  });
  const hasTimedOut = resultsOf(outcome.verification).some(({ timedOut }) => timedOut);
  process.exitCode =
    hasFailedVerify(outcome) || wasVerifyCutShort(outcome) || hasTimedOut || withheld || local.signal.aborted
      ? EXIT.failed
      : EXIT[outcome.status];
}

async function showSetup(job: Job, host: Host, local: LocalContext, options: Options): Promise<void> {
  const {
    outcome,
    report: plan,
    hasFailedInPart,
  } = redactData(await runSetup(job, host, local.signal), local.redact);
  if (options.printPolicy && !plan)
    throw new Error("Neither `setup` nor `verify` is `auto`, so there is no plan to print.");
  print(options, { ...outcome, branch: null, plan }, () => {
    if (plan && options.printPolicy) return plan.policy.trimEnd();
    const paragraphs = [
      plan && describePlan(plan),
      ...describeOutcome(outcome),
      outcome.status === "done" && !hasFailedInPart && "Setup passed.",
    ];
    return paragraphs.filter(Boolean).join("\n\n");
  });
  process.exitCode = EXIT[outcome.status];
}

async function showPrompt(
  { job, host }: Awaited<ReturnType<typeof terminalJob>>,
  local: LocalContext,
  options: Options,
): Promise<void> {
  const { task: asked, policy, commits, registries } = job;
  const { brief } = asked;
  await using sources = await openSkillSources(local, { source: host.source, trusted: commits.trusted });
  const skills = await findSkills(brief.familiar.skills, sources);
  const jobs =
    policy.verify === "auto"
      ? (await planOf({ job, host })).jobs.filter(({ standsInFor }) => !standsInFor)
      : [];
  const { harness } = local.familiar;
  const { hidden, hasSystemPrompt } = DRIVERS[harness.driver];
  const names = await namesIn(host.source, commits.start);
  const { system, task } = writePrompt({
    ...{ ...asked, policy, skills, hasSystemPrompt },
    inside: host.dirs.inside,
    files: sessionFiles(asked),
    verify: policy.verify === "auto" ? commandsToPass(jobs) : policy.verify,
    hidden: names.filter((name) => [...hidden, ...harness.hide].includes(name)),
    packageHosts: registries.map(({ url }) => new URL(url).href),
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
