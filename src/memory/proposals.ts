import { keyFault, scopeOf } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import type { MemoryClaims, MemoryReport } from "../run/outcome.ts";
import { type Stamp, systemStamp } from "../store/memory-records.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { denialTest, type MemoryContext } from "./access.ts";
import { editMemorySet } from "./editing.ts";
import { type Grants, grantsOf, namespacesAround } from "./grants.ts";
import { type Filed, propose, type Refusal, refuse } from "./verdicts.ts";
import { describeEdit } from "./wording.ts";

const MAX_PROPOSALS = 20;
const KEY_SHOWN = 250;

/** `granted` is what the run started with, and `policy` is the one at its end. */
export type Hearing = { context: MemoryContext; granted: Grants | undefined; policy: Policy; stamp: Stamp };

/** Judges all that a harness says about memory, and stores the proposals that pass. */
export async function judgeClaims(
  claims: MemoryClaims,
  hearing: Hearing,
  deps: Deps<"store" | "redact">,
): Promise<MemoryReport> {
  const { context, policy, stamp } = hearing;
  const { store, redact } = deps;
  const shown = (key: string) => cut(redact(key), KEY_SHOWN);

  const isDenied = await denialTest(store.memories, context, policy);
  const deniedReads = [...new Set(claims.read)].filter(isDenied).slice(0, MAX_PROPOSALS).map(shown);
  for (const subject of deniedReads) {
    await store.audit.record({
      ...stamp,
      action: "memory.flagged",
      installationId: context.namespace.installationId,
      subject,
    });
  }

  const grants = narrowest(hearing.granted, grantsOf(policy, context.runTrust));
  const dropped = (number: number, why: string) =>
    number > 0 ? [`Dropped ${count(number, "proposal")}: ${why}.`] : [];
  if (deniedReads.length > 0 || !grants) {
    const why = grants ? "the run was flagged" : "memory is off";
    return { proposals: [], deniedReads, notes: dropped(claims.proposed.length, why) };
  }

  const proposals: MemoryReport["proposals"] = [];
  for (const proposal of claims.proposed.slice(0, MAX_PROPOSALS)) {
    const verdict = await judge(proposal, grants, hearing, deps);
    proposals.push({
      verdict:
        verdict.kind === "refused"
          ? `Refused ${inlineCode(shown(proposal.key))}. ${verdict.reason}`
          : describeEdit(verdict),
      pendingId: verdict.kind !== "refused" && !verdict.entry.approved ? verdict.entry.id : undefined,
    });
  }
  const excess = dropped(claims.proposed.length - MAX_PROPOSALS, `one run may make ${MAX_PROPOSALS}`);
  return { proposals, deniedReads, notes: excess };
}

async function judge(
  { key, text, scope: claimed }: MemoryClaims["proposed"][number],
  { writes, needsApproval }: Grants,
  { context, policy, stamp }: Hearing,
  { store, redact }: Deps<"store" | "redact">,
): Promise<Filed | Refusal> {
  const scope = scopeOf(key);
  if (!scope) return refuse(`The key ${keyFault(key)}.`);
  if ((claimed ?? scope) !== scope)
    return refuse(`The key is in the scope \`${scope}\`, but the proposal names another.`);
  if (!writes.includes(scope)) return refuse(`This run may not write \`${scope}\` memory.`);

  const approval = needsApproval ? undefined : systemStamp();
  const namespace = namespacesAround(context.namespace, context.familiar)[scope];
  return editMemorySet(store.memories, namespace, policy, (memory) =>
    propose(memory, { key, text, stamp, approval }, redact),
  );
}

/** A policy that changes during a run can take a grant away, but not add one. */
function narrowest(atStart: Grants | undefined, now: Grants | undefined): Grants | undefined {
  if (!atStart || !now) return undefined;
  const writes = now.writes.filter((scope) => atStart.writes.includes(scope));
  return { ...now, writes, needsApproval: atStart.needsApproval || now.needsApproval };
}
