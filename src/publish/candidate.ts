import { join } from "node:path";
import { DEFAULT_POLICY } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { changedPaths, type Inspection, inspect } from "../git/inspection.ts";
import { Quarantine, readBundleHeader } from "../git/quarantine.ts";
import { rewriteCommits } from "../git/rewrite-commits.ts";
import { checkHistory, type History } from "../git/rewritten-history.ts";
import { lookUpRepository, syncMirror } from "../github/repositories.ts";
import { recoverFrom } from "../github/setbacks.ts";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import type { FinishedRun, Patch, PublishResult, Target } from "../run/run.ts";
import { redactData } from "../text/redactor.ts";
import { gate } from "./gate.ts";
import { deliver, kept, type Moved } from "./push.ts";
import { commitText } from "./render/commit.ts";
import type { Voice } from "./render/footer.ts";
import { ownIssueOf } from "./render/pull-request.ts";

/** The first leaves room in a comment for the harness's text. The second is for the dashboard. */
const PATCH_LIMIT = 40_000;
const DIFF_LIMIT = 1_000_000;
const EXCERPT_LIMIT = 15_000;

/** Takes a run's work through the gate and onto GitHub, or says why it stays here. Safe to repeat. */
export async function landWork(run: FinishedRun, voice: Voice, deps: Deps): Promise<PublishResult | Moved> {
  const {
    outcome: { work: stored },
    target,
  } = run;
  if (!stored || !target) return { kind: "nothing" };

  await using folder = await scratchFolder(deps.scratch);
  let patchUpTo: ((limit: number) => Promise<Patch>) | undefined;
  let landing: PublishResult | Moved;
  try {
    const unpacked = await unpack(run, stored.bundle, folder.path, deps);
    const { work, mirror } = unpacked;
    const { start } = stored;
    const history = await checkHistory(unpacked.prerequisites, { ...target, start }, mirror);
    if (history === "merge removed")
      return kept("It merges commits that have since been removed from GitHub, and would bring them back.");
    const span = { cwd: work.cwd, start, head: work.head, base: mirror.branches.get(target.baseBranch) };
    const inspection = await inspect(span, deps.findSecrets);
    const withBinaries = inspection.isExamined && inspection.secrets.length === 0;
    patchUpTo = (limit) => work.patchFrom(start, limit, { withBinaries });
    await deps.store.diffs.set(run.id, redactData(await patchUpTo(DIFF_LIMIT), deps.redact));
    landing = await passGate(
      { ...unpacked, inspection, history, run, voice, target: { ...target, start } },
      deps,
    );
  } catch (error) {
    if (await recoverFrom(error, run.thread.repo.id, deps)) throw error;
    landing = kept("Publishing it failed.", messageOf(error));
  }
  if (landing.kind !== "kept") return landing;
  const patch = await patchUpTo?.(PATCH_LIMIT).catch(() => undefined);
  const isReadable = patch?.isWhole && !/^GIT binary patch$/m.test(patch.text);
  return { ...landing, patch, excerpt: isReadable ? undefined : landing.excerpt };
}

async function unpack(run: FinishedRun, stored: string, folder: string, { github, mirrors, store }: Deps) {
  // The run may have been another machine's, so this mirror may not have its start yet.
  const repository = await lookUpRepository(github, run.thread.repo);
  const bundle = join(folder, "work.bundle");
  const [mirror] = await Promise.all([
    syncMirror(repository, run.thread, { github, mirrors }),
    store.bundles.copyTo(stored, bundle),
  ]);
  const { prerequisites } = await readBundleHeader(bundle);
  return {
    repository,
    mirror,
    prerequisites,
    work: await Quarantine.receive({ bundle, mirror: mirror.path, folder }),
  };
}

type Unpacked = Awaited<ReturnType<typeof unpack>> & {
  run: FinishedRun;
  voice: Voice;
  target: Target;
  inspection: Inspection;
  history: History;
};

async function passGate(unpacked: Unpacked, deps: Deps): Promise<PublishResult | Moved> {
  const { run, target, repository, mirror, work, inspection } = unpacked;
  const { cwd, head } = work;
  const { start } = target;
  const [descendsFromStart, changed] = await Promise.all([
    work.isAncestor(start, head),
    changedPaths(cwd, start, head),
  ]);
  const decision = gate({
    outcome: run.outcome,
    trust: run.access.trust,
    target,
    policy: run.policy ?? DEFAULT_POLICY,
    sources: run.sources ?? [],
    defaultBranch: repository.defaultBranch,
    descendsFromStart,
    changesFiles: changed.length > 0,
    inspection,
    isReleased: run.releasedBy !== undefined,
  });
  if (decision.kind === "drop") return { kind: "nothing" };
  if (decision.kind === "keep") return kept(decision.reason);
  if (decision.kind === "hold") {
    const { reasons, paths } = decision;
    const excerpt = paths.length > 0 ? await work.excerptFrom(start, paths, EXCERPT_LIMIT) : undefined;
    return { ...kept(reasons.join("\n\n")), isHeld: true, excerpt };
  }

  if (unpacked.history === "start removed") return { kind: "moved" };

  const { signature } = run;
  if (!signature) throw new Error("The run has no record of who it commits as.");
  const reword = (message: string) => commitText(message, signature, ownIssueOf(run), deps.redact);
  work.head = await rewriteCommits(cwd, head, {
    signature,
    reword,
    published: [start, ...mirror.branches.values()],
  });
  const hasWorkflows = inspection.paths.some((path) => path.startsWith(".github/workflows/"));
  return deliver({ ...unpacked, tip: mirror.branches.get(target.branch), hasWorkflows }, deps);
}
