import { writeBrief } from "../brief/brief.ts";
import { writeContext } from "../brief/context.ts";
import { gather } from "../brief/gather.ts";
import { fetchImages } from "../brief/images.ts";
import { faultOf } from "../brief/validate.ts";
import type { Deps } from "../deps.ts";
import { grantMcpServers } from "../gateway/mcp-servers.ts";
import { grantMemory } from "../memory/access.ts";
import { markStale } from "../memory/freshness.ts";
import { planReview } from "../review/plan.ts";
import { Cancelled, PermanentError, RetryLater } from "../run/errors.ts";
import { distinctSources, type RunInputs, type Source } from "../run/inputs.ts";
import { requestTextOf } from "../run/origin.ts";
import type { Run, RunIn } from "../run/run.ts";
import { type RunContext, readerOf } from "./context.ts";

/**
 * Chooses everything that a harness is given: the conversation, memory and the brief. Saved work also rests on what an earlier
 * start was given, so those sources and memory keys still count.
 */
export async function chooseInputs(run: RunIn<"queued" | "running">, context: RunContext, deps: Deps) {
  const { effective, familiar, handles, target, dirs } = context;
  const { store, github, redact, redactRequest, timings } = deps;
  const { policy } = effective;
  const earlier = run.checkpoint ? run.inputs : undefined;

  const gathered = await gather({ run, target, names: effective.namespace.names }, handles, deps);
  const hasFailingChecks = gathered.pieces.some(({ section }) => section === "checks");
  if (run.task.kind === "fix_checks" && !hasFailingChecks && !earlier) {
    // GitHub's list of checks can lag behind the delivery that reported this one.
    if (Date.now() < run.moment.receivedAt + timings.githubLagMs) throw new RetryLater(4 * timings.backoffMs);
    throw new Cancelled("No check fails on the latest commit.");
  }
  const conversation = writeContext(run, gathered);
  const sources = distinctSources([...(earlier?.sources ?? []), ...conversation.sources]);

  const mcp = grantMcpServers(familiar.harness.remoteServers, readerOf(run, context));
  // Memory is chosen before anyone knows whether the harness will call a server.
  const hasOutsiderText =
    sources.some(({ trust }) => trust === "external") ||
    Object.values(mcp.granted).some(({ trusted }) => !trusted);
  const { memory, granted } = await chooseMemory(run, hasOutsiderText, context, deps);
  const memoryFile = granted?.memoryFile;
  const keys = [...new Set([...(earlier?.recalled?.keys ?? []), ...(memoryFile?.keys ?? [])])];

  const review =
    run.task.kind === "review"
      ? await planReview(run, { ...context, policy, scratch: dirs.folder }, store)
      : undefined;
  const { brief, assignment } = writeBrief(run, {
    familiar,
    repository: handles.repository,
    workspace: dirs.inside.workspace,
    memory: granted && {
      ...granted,
      denied: granted.denied.map(redact),
      retentionDays: policy["memory.retention_days"],
    },
    review: review?.scope,
  });
  const fault = faultOf(brief, redactRequest.code);
  if (fault) throw new PermanentError(`The session brief is invalid, so no harness was started: ${fault}.`);

  const inputs: RunInputs = {
    target,
    policy,
    brief,
    sources: await markVouched(sources, run, deps),
    signature: context.signature,
    rules: context.push?.rules,
    harness: familiar.harness.driver,
    model: familiar.model?.id,
    recalled:
      memoryFile || keys.length > 0
        ? { keys, leftOut: memoryFile?.leftOut ?? 0, stale: memoryFile?.stale }
        : undefined,
  };
  const images = await fetchImages(conversation.attached, github.site, context.signal);
  const files = {
    "context.md": conversation.text + images.section,
    ...(memoryFile && { "memory.md": redact(memoryFile.file) }),
  };
  return {
    inputs,
    assignment,
    files,
    images: images.files,
    notes: images.notes,
    review,
    mcp,
    memory: { context: memory, grants: granted?.grants, keys },
  };
}

async function chooseMemory(
  run: Run,
  hasOutsiderText: boolean,
  { effective, handles, target }: RunContext,
  { store }: Deps<"store">,
) {
  const runTrust = {
    trust: target.isOutsidersFork ? "external" : run.access.trust,
    isFork: target.isFork ?? false,
    isPrivate: handles.repository.isPrivate,
    hasOutsiderText,
  };
  const memory = { namespace: effective.namespace, familiar: run.familiar, runTrust };
  const tip = handles.mirror.branches.get(handles.repository.defaultBranch);
  if (tip && effective.policy["memory.enabled"])
    await markStale(store.memories, memory.namespace, { cwd: handles.mirror.path, tip });
  const request = { id: run.id, text: requestTextOf(run) };
  return { memory, granted: await grantMemory(store.memories, memory, effective.policy, request) };
}

function markVouched(sources: Source[], { repository }: Run, { store }: Deps<"store">): Promise<Source[]> {
  const mark = async (source: Source) => ({
    ...source,
    isVouched: source.digest ? await store.vouched.get(`${repository.id}:${source.digest}`) : undefined,
  });
  return Promise.all(sources.map(mark));
}
