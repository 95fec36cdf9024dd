import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { diagnose } from "../git/diagnosis.ts";
import { inspect } from "../git/inspection.ts";
import { planLfsConversion } from "../git/lfs-conversion.ts";
import { Quarantine } from "../git/quarantine.ts";
import { checkHistory } from "../git/rewritten-history.ts";
import { lookUpRepository, type Repository, syncMirror } from "../github/repositories.ts";
import { findInstructions } from "../harness/instructions.ts";
import { scratchFolder } from "../host/folders.ts";
import { refusalOf } from "../policy/policies.ts";
import { mayPublishCode } from "../run/access.ts";
import { namesBranch } from "../run/base.ts";
import { classify, describeError } from "../run/errors.ts";
import type { PushRules } from "../run/inputs.ts";
import { pullNumberOf } from "../run/origin.ts";
import { isPublishable } from "../run/outcome.ts";
import { heldForRetry, type Patch, type PublishResult, unpublished } from "../run/publish-result.ts";
import type { Run, RunIn, WithCandidate } from "../run/run.ts";
import { BlobStoreUnavailable } from "../store/blobs/blobs.ts";
import type { Tries } from "../store/queues.ts";
import { redactOldLines } from "../text/diff.ts";
import { inlineCode } from "../text/markdown.ts";
import { redactData } from "../text/redactor.ts";
import { finalizeCommits } from "./final-commits.ts";
import { gate, pathsWithRealSecrets } from "./gate.ts";
import { describeKept } from "./kept-change.ts";
import { bylineOf } from "./progress.ts";
import { deliver, type Moved } from "./push.ts";
import { planPush } from "./push-rules.ts";
import { removeTemporaryRef } from "./signing.ts";

/** Leaves room in a comment for the harness's text. */
const PATCH_LIMIT = 40_000;
/** For the dashboard. */
const DIFF_LIMIT = 1_000_000;
const EXCERPT_LIMIT = 15_000;

const MAX_REBASES = 5;

type CandidateRun = RunIn<"publishing"> & WithCandidate;
type Examined = Awaited<ReturnType<typeof examine>>;

/** Takes a run's candidate through the gate and onto GitHub, or says why it stays here. Safe to repeat. */
export async function publishCandidate(
  run: RunIn<"publishing">,
  tries: Tries,
  deps: Deps,
): Promise<PublishResult | Moved> {
  if (!run.candidate) return { kind: "nothing" };
  // It shows an earlier round's commits.
  if (run.round > 0) await deps.store.changes.keys.remove(run.id);
  deps.mirrors.throwIfStalled(run.repository.id, "fetch and push");
  await using folder = await scratchFolder(deps.scratch);

  const giveUp = async (thrown: unknown) => {
    const error = await diagnose(thrown, run.repository.id, deps);
    if (classify(error, tries.unexpectedErrors) !== "fail") throw error;
    const mayEverPass = isPublishable(run.outcome) && mayPublishCode(run.access.trust);
    deps.log.error({ run: run.id, err: error }, "Could not publish a run");
    return (mayEverPass ? heldForRetry : unpublished)("Publishing it failed.", describeError(error));
  };
  const examined = await examine(run, folder.path, deps).catch(giveUp);
  if ("kind" in examined) return examined;

  const result = await gateAndPush(run, examined, deps).catch(giveUp);
  await removeTemporaryRef(run, examined.repository, deps);
  if (result.kind !== "unpublished" && result.kind !== "held") return result;
  // The reason matters more than the patch.
  await storeKeptChange(run, examined, result.paths ?? [], deps).catch((err) => {
    if (err instanceof BlobStoreUnavailable) throw err;
    deps.log.warn({ run: run.id, err }, "Could not store a change for the dashboard");
  });
  const patch = await examined.patchUpTo?.(PATCH_LIMIT).catch(() => undefined);
  const isReadable = patch?.isWhole && !/^GIT binary patch$/m.test(patch.text);
  return { ...result, patch, excerpt: isReadable ? undefined : result.excerpt };
}

async function storeKeptChange(
  { id }: CandidateRun,
  { work, from, commit, isClean, inspection, patchUpTo, redactDiff }: Examined,
  causes: string[],
  { store, redact }: Deps<"store" | "redact">,
): Promise<void> {
  if (!patchUpTo) return;
  const shown = await describeKept(
    { cwd: work.cwd, from, head: commit, touched: inspection.paths, causes },
    redactDiff,
  );
  await store.changes.set(id, {
    commit,
    isClean,
    ...shown,
    log: redact(shown.log),
  });
}

/** Unpacks the candidate next to an up-to-date mirror, finds out what it changes, and stores its diff for the dashboard. */
async function examine(
  run: CandidateRun,
  folder: string,
  { github, mirrors, store, findSecrets, redact }: Deps,
) {
  const { candidate, inputs } = run;
  const repository = await lookUpRepository(github, run.repository);
  const bundle = join(folder, "work.bundle");
  // The run may have been another machine's, so this mirror may not have its start yet.
  const mirror = await syncMirror(repository, pullNumberOf(run), { github, mirrors });
  await writeFile(bundle, store.blobs.read(candidate.bundle));
  const work = await Quarantine.receive({ bundle, mirror: mirror.path, folder });

  const wanted = candidate.baseBranch ?? inputs.target.baseBranch;
  // The default branch may have been renamed during the run. GitHub itself moves a pull request whose base is deleted.
  const hasSuccessor =
    wanted === inputs.brief?.repo.default_branch || inputs.target.kind !== "new_pull_request";
  const baseBranch = !mirror.branches.has(wanted) && hasSuccessor ? repository.defaultBranch : wanted;
  const baseCommit = candidate.baseBranch ? candidate.base : inputs.target.baseCommit;
  const target = { ...inputs.target, start: candidate.base, baseBranch, baseCommit };

  const history = await checkHistory(work.prerequisites, target, mirror);
  const span = { cwd: work.cwd, start: target.start, head: work.head, base: mirror.branches.get(baseBranch) };
  const inspection = await inspect(span, findSecrets);

  // The patch of work that merged a purged commit would show what was purged.
  const isClean = inspection.isExamined && pathsWithRealSecrets(inspection).length === 0;
  const from = await work.patchBase(target.start);
  const patchUpTo =
    history === "merge removed"
      ? undefined
      : (limit: number): Promise<Patch> => work.patchFrom(from, limit, { withBinaries: isClean });
  const redactDiff = (diff: string) => (isClean ? redactOldLines(diff, redact) : redact(diff));
  // A blob store that is full must not stop the push that frees its room. An earlier round's diff must not be shown instead.
  if (patchUpTo)
    await store.diffs
      .set(run.id, redactData(await patchUpTo(DIFF_LIMIT), redactDiff))
      .catch(() => store.diffs.keys.remove(run.id));
  return {
    repository,
    mirror,
    work,
    span,
    target,
    history,
    inspection,
    from,
    commit: work.head,
    isClean,
    patchUpTo,
    redactDiff,
  };
}

async function gateAndPush(
  run: CandidateRun,
  examined: Examined,
  deps: Deps,
): Promise<PublishResult | Moved> {
  const { repository, mirror, work, span, target, history, inspection } = examined;
  const { sources } = run.inputs;
  const { baseBranch } = run.candidate;
  if (history === "merge removed")
    return unpublished(
      "It merges commits that have since been removed from GitHub, and would bring them back.",
    );

  const [{ policy, refusal }, descendsFromStart, alsoProtected] = await Promise.all([
    currentPolicy(run, repository, deps),
    work.isAncestor(target.start, work.head),
    readByHarnesses(examined, deps),
  ]);
  const decision = gate({
    outcome: run.outcome,
    trust: run.access.trust,
    target,
    policy: { ...policy, protected_paths: [...policy.protected_paths, ...alsoProtected] },
    sources,
    defaultBranch: repository.defaultBranch,
    descendsFromStart,
    changesFiles: inspection.changesFiles,
    inspection,
    isBaseUnasked: baseBranch !== undefined && !namesBranch(run, policy, baseBranch),
    isReleased: run.isApproved,
  });
  if (decision.kind === "drop") return { kind: "nothing" };
  if (decision.kind === "keep") return unpublished(decision.reason);
  if (run.rebaseFailure) {
    const { cause, detail } = run.rebaseFailure;
    const reason = `Its branch has moved, and bringing the work up to date failed. ${cause}`;
    return { ...heldForRetry(reason, detail), needsRebase: true };
  }
  if (refusal) return heldForRetry(refusal);
  if (decision.kind === "hold") {
    const { reasons, paths } = decision;
    const excerpt = paths.length > 0 ? await work.excerptFrom(target.start, paths, EXCERPT_LIMIT) : undefined;
    return { kind: "held", needsApproval: true, reason: reasons.join("\n\n"), paths, excerpt };
  }
  if (target.kind === "new_pull_request" && !mirror.branches.has(target.baseBranch))
    return heldForRetry(`It is for the branch ${inlineCode(target.baseBranch)}, which has been deleted.`);
  if (history === "start removed") return rebaseOrHold(run);

  const rules = await currentRules(run, policy, examined, deps);
  const published = [target.start, ...mirror.branches.values()];
  const lfs = await planLfsConversion(span);
  const unmet = await finalizeCommits(run, work, { target, policy, rules, published, lfs }, deps);
  if (unmet) return unmet;

  const hasWorkflows = inspection.paths.some((path) => path.startsWith(".github/workflows/"));
  const result = await deliver(
    { run, policy, rules, target, repository, work, mirror, hasWorkflows, lfs },
    deps,
  );
  return result.kind === "moved" ? rebaseOrHold(run) : result;
}

/** The branch rules are read again after a release or a rebase, and when the harness built on another base. */
async function currentRules(
  run: CandidateRun,
  policy: Policy,
  { repository, mirror, target }: Examined,
  deps: Deps<"github">,
): Promise<PushRules> {
  const { rules, signature } = run.inputs;
  if (rules && run.round === 0 && !run.candidate.baseBranch) return rules;
  const handles = { client: deps.github.client(repository), repository, mirror };
  return (await planPush({ run, target, policy, signature, handles }, deps)).rules;
}

/** Work that was released or restarted may have waited for days, so the policy is read again before it is pushed. */
async function currentPolicy(
  run: CandidateRun,
  repository: Repository,
  deps: Deps,
): Promise<{ policy: Policy; refusal?: string }> {
  const mayHaveWaited = run.releasedBy !== null || run.starts > 1;
  if (!mayHaveWaited || run.rebaseFailure || !isPublishable(run.outcome))
    return { policy: run.inputs.policy };
  const effective = await deps.policies.of(repository);
  return { policy: effective.policy, refusal: refusalOf(effective, run.access, bylineOf(run, deps).name) };
}

/** Patterns for what later runs would take as orders, besides the paths that are always protected. */
async function readByHarnesses(
  { mirror, repository }: Examined,
  { config }: Deps<"config">,
): Promise<string[]> {
  const trusted = mirror.branches.get(repository.defaultBranch);
  const imports = trusted ? (await findInstructions(mirror.path, trusted)).map(({ path }) => `/${path}`) : [];
  return [...imports, ...config.familiars.flatMap(({ harness }) => harness.hide)];
}

function rebaseOrHold({ rebases }: Run): PublishResult | Moved {
  return rebases < MAX_REBASES
    ? { kind: "moved" }
    : heldForRetry("Its branch moved again each time that the work was put on top of it.");
}
