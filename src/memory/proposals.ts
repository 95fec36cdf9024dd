import { keyProblem, scopeOf } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import type { MemoryClaims, MemoryReport } from "../run/outcome.ts";
import { type Entry, type Stamp, systemStamp } from "../store/memory-records.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { loadDenialCheck, type MemoryContext } from "./access.ts";
import { propose, type Refusal, refuse, type Stored } from "./edits.ts";
import { type Grants, grantsOf, namespacesByScope } from "./grants.ts";
import { editMemorySet } from "./storage.ts";
import { describeEdit } from "./wording.ts";

const MAX_PROPOSALS = 20;
const MAX_KEY_SHOWN = 250;

/** The run that made the claims. `granted` is what it started with, and `policy` is the policy at its end. */
export type ProposingRun = {
  context: MemoryContext;
  granted: Grants | undefined;
  policy: Policy;
  stamp: Stamp;
  /** Looks up the files that a proposal names. */
  basisOf(files: string[]): Promise<Pick<Entry, "files" | "basis">>;
};

/**
 * Validates what a harness reported about memory, and stores the proposals that pass. A run that reports reading a
 * denied key is flagged in the audit log, and all its proposals are dropped.
 */
export async function processMemoryClaims(
  claims: MemoryClaims,
  run: ProposingRun,
  deps: Deps<"store" | "redact">,
): Promise<MemoryReport> {
  const { context, policy, stamp } = run;
  const { store, redact } = deps;
  const displayKey = (key: string) => cut(redact(key), MAX_KEY_SHOWN);

  const isDenied = await loadDenialCheck(store.memories, context, policy);
  const deniedReads = [...new Set(claims.read)].filter(isDenied).slice(0, MAX_PROPOSALS).map(displayKey);
  for (const subject of deniedReads) {
    await store.audit.record({
      ...stamp,
      action: "memory.flagged",
      installationId: context.namespace.installationId,
      repoId: context.namespace.repoId,
      subject,
    });
  }

  const grants = intersectGrants(run.granted, grantsOf(policy, context.runTrust));
  const droppedNote = (number: number, why: string) =>
    number > 0 ? [`Dropped ${count(number, "proposal")}: ${why}.`] : [];
  if (deniedReads.length > 0 || !grants) {
    const why = grants ? "the run was flagged" : "memory is off";
    return { proposals: [], deniedReads, notes: droppedNote(claims.proposed.length, why) };
  }

  const proposals: MemoryReport["proposals"] = [];
  for (const proposal of claims.proposed.slice(0, MAX_PROPOSALS)) {
    const result = await storeProposal(proposal, grants, run, deps);
    proposals.push({
      verdict:
        result.kind === "refused"
          ? `Refused ${inlineCode(displayKey(proposal.key))}. ${result.reason}`
          : describeEdit(result),
      pendingId: result.kind !== "refused" && !result.entry.approved ? result.entry.id : undefined,
    });
  }
  const excess = droppedNote(claims.proposed.length - MAX_PROPOSALS, `one run may make ${MAX_PROPOSALS}`);
  return { proposals, deniedReads, notes: excess };
}

async function storeProposal(
  { key, text, scope: claimed, files = [] }: MemoryClaims["proposed"][number],
  { writes, needsApproval }: Grants,
  { context, policy, stamp, basisOf }: ProposingRun,
  { store, redact }: Deps<"store" | "redact">,
): Promise<Stored | Refusal> {
  const scope = scopeOf(key);
  if (!scope) return refuse(`The key ${keyProblem(key)}.`);
  if ((claimed ?? scope) !== scope)
    return refuse(`The key is in the scope \`${scope}\`, but the proposal names another.`);
  if (!writes.includes(scope)) return refuse(`This run may not write \`${scope}\` memory.`);

  const named = scope === "repo" ? files.filter((path) => redact(path) === path) : [];
  const restsOn = named.length > 0 ? await basisOf(named) : {};
  const approval = needsApproval ? undefined : systemStamp();
  const namespace = namespacesByScope(context.namespace, context.familiar)[scope];
  return editMemorySet(store.memories, namespace, policy, (memory) =>
    propose(memory, { key, text, stamp, approval, ...restsOn }, redact),
  );
}

/** A policy change during a run can remove a grant, but cannot add one. */
function intersectGrants(atStart: Grants | undefined, now: Grants | undefined): Grants | undefined {
  if (!atStart || !now) return undefined;
  const writes = now.writes.filter((scope) => atStart.writes.includes(scope));
  return { ...now, writes, needsApproval: atStart.needsApproval || now.needsApproval };
}
