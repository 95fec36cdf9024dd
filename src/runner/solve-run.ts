import type { Deps } from "../deps.ts";
import { withTokens } from "../gateway/mcp-servers.ts";
import { Quarantine } from "../git/quarantine.ts";
import { lookUpRepository } from "../github/repositories.ts";
import { readInstructions } from "../harness/instructions.ts";
import { scratchFolder } from "../host/folders.ts";
import { basisOf } from "../memory/freshness.ts";
import { watchMemory } from "../memory/revocation.ts";
import { offerPatch } from "../publish/candidate.ts";
import type { MemoryClaims, Outcome } from "../run/outcome.ts";
import { candidateOf, type RunIn } from "../run/run.ts";
import type { Redact } from "../text/redactor.ts";
import { createSaver, type Ending, WorkTooLarge } from "./checkpoints.ts";
import { buildJob, commitsOf, downloadBundle, type RunContext, readerOf } from "./context.ts";
import { chooseInputs } from "./inputs.ts";
import type { Draft, LocalWork, Reviewer, SolveJob } from "./job.ts";
import { recordToolCalls, steeringFor } from "./later-sources.ts";
import { runSolve } from "./run-job.ts";
import { reviewerFrom } from "./second-opinion.ts";
import { withholdFromStrangers } from "./withheld.ts";

type SolvingRun = RunIn<"queued" | "running">;

/** Chooses what a run is given, has its harness work on the task, and judges what that says about memory and findings. */
export async function solveRun(run: SolvingRun, context: RunContext, deps: Deps): Promise<Ending> {
  const { config, store, github, policies, redact } = deps;
  const { policy } = context.effective;
  const [{ inputs, assignment, files, images, notes, memory, review, mcp }, instructions] = await Promise.all(
    [
      chooseInputs(run, context, deps),
      readInstructions(
        commitsOf(context),
        [policy.instructions, ...(context.push?.advice ?? [])].join("\n\n"),
      ),
    ],
  );
  await store.runs.applyAs(run, { type: "prepared", inputs });

  const saved = await savedDraftOf(run, context, deps);
  const save = createSaver(
    run,
    {
      downloaded: saved?.bundle,
      eventFor: ({ outcome, claims }, candidate) => ({
        type: "saved",
        checkpoint: { outcome, candidate, claims: withoutSecrets(claims, redact) },
      }),
    },
    context,
    deps,
  );
  // Also before each save, since saved work is published as it is if the run then fails.
  const judgeFindings = async (outcome: Outcome) =>
    (await review?.conclude(outcome, policy["review.min_severity"])) ?? outcome;
  const unstored: Draft[] = [];
  const common = await buildJob(run, inputs.signature, context, deps);
  const privateInputs = [
    memory.keys,
    Object.keys(mcp.granted),
    common.registries,
    common.checkout.supplies.readable,
  ];
  if (privateInputs.some((inputs) => inputs.length > 0)) context.reporter.keepToolCallsOffThread();
  const job: SolveJob = {
    ...common,
    notes: [...common.notes, ...mcp.notes, ...notes],
    mcpServers: withTokens(mcp.granted, deps.env.tokens),
    onToolCall: recordToolCalls(run, deps),
    steering: steeringFor(run, deps),
    reviewer: reviewerOf(run, context, deps),
    baseBranch: context.target.baseBranch,
    ownsDescription: context.target.kind === "pull_request" && context.target.isOwn,
    brief: inputs.brief,
    assignment,
    files,
    images,
    instructions,
    saved,
    skillsFolder: config.skills,
    earlier: saved ? undefined : await earlierWorkOf(run, context, deps),
    save: async (draft) =>
      save({ ...draft, outcome: await judgeFindings(draft.outcome) }).catch((error) => {
        if (error instanceof WorkTooLarge) unstored.push(draft);
        throw error;
      }),
  };

  const readPolicy = async () => (await policies.of(await lookUpRepository(github, run.repository))).policy;
  using watched = await watchMemory(run, { ...memory, policy, readPolicy }, deps);
  const draft = await runSolve(job, AbortSignal.any([context.signal, watched.signal])).finally(() =>
    watched.signal.throwIfAborted(),
  );

  const report = await watched.conclude(draft.claims, (paths) => basisIn(draft, paths, context));
  const outcome = { ...(await judgeFindings(draft.outcome)), memory: report };
  const [lost] = unstored;
  if (draft.bundle || !lost?.bundle) return { outcome };
  const work = { bundle: lost.bundle, base: context.target.start, mirror: context.handles.mirror.path };
  return { outcome: { ...outcome, text: lost.outcome.text }, result: await offerPatch(run, work, deps) };
}

/** The files that a proposal rests on, as they were at the run's start and are in its result. */
async function basisIn({ bundle }: Draft, paths: string[], { target, handles, dirs }: RunContext) {
  const { mirror, repository } = handles;
  const atStart = [target.start, mirror.branches.get(repository.defaultBranch) ?? target.start];
  await using folder = await scratchFolder(dirs.folder);
  // The publisher says what is wrong with a bundle that cannot be read.
  const work =
    bundle &&
    (await Quarantine.receive({ bundle, mirror: mirror.path, folder: folder.path }).catch(() => undefined));
  return await (work
    ? basisOf(paths, [...atStart, work.head], work.cwd)
    : basisOf(paths, atStart, mirror.path));
}

function reviewerOf(
  run: SolvingRun,
  context: RunContext,
  { config, harnesses, store, redact }: Deps,
): Reviewer | undefined {
  const familiar = config.familiars.find(({ id }) => id === context.familiar.reviewer);
  const harness = familiar && harnesses.get(familiar.id);
  if (!familiar || !harness) return undefined;
  const settings = { harness, policy: context.effective.policy, environments: {}, notes: [] };
  return reviewerFrom({
    familiar,
    harness: withholdFromStrangers(settings, readerOf(run, context), redact).harness,
    record: (usage) => store.spending.record({ ...run, familiar: familiar.id }, usage),
  });
}

async function savedDraftOf(
  { checkpoint }: SolvingRun,
  { dirs }: RunContext,
  deps: Deps,
): Promise<Draft | undefined> {
  if (!checkpoint) return undefined;
  const { outcome, claims, candidate } = checkpoint;
  return { outcome, claims, bundle: candidate && (await downloadBundle(candidate.bundle, dirs, deps)) };
}

/** The work that a run had done when it asked the question which this one answers. */
async function earlierWorkOf(
  { resumes }: SolvingRun,
  { dirs }: RunContext,
  deps: Deps,
): Promise<LocalWork | undefined> {
  const asking = resumes ? await deps.store.runs.get(resumes) : undefined;
  const candidate = asking && candidateOf(asking);
  return candidate
    ? { base: candidate.base, bundle: await downloadBundle(candidate.bundle, dirs, deps) }
    : undefined;
}

/** A proposal with a secret is refused. Stored in its redacted form, it would pass after a restart. */
function withoutSecrets({ proposed, read }: MemoryClaims, redact: Redact): MemoryClaims {
  return { read, proposed: proposed.filter(({ key, text }) => redact(key) === key && redact(text) === text) };
}
