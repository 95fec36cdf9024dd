import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { poll } from "../host/timers.ts";
import { MemoryRevoked } from "../run/errors.ts";
import { describeOrigin } from "../run/origin.ts";
import type { MemoryClaims, MemoryReport } from "../run/outcome.ts";
import type { Run } from "../run/run.ts";
import { MEMORY_TOPIC } from "../store/notifications.ts";
import { inlineCode } from "../text/markdown.ts";
import { firstRevoked, loadDenialCheck, type MemoryContext } from "./access.ts";
import type { Grants } from "./grants.ts";
import { type ProposingRun, processMemoryClaims } from "./proposals.ts";

/** The store tells us of a `forget` at once. A denial in a policy file has to be fetched from GitHub. */
const POLICY_POLL_MS = 60_000;

type Given = {
  context: MemoryContext;
  grants: Grants | undefined;
  /** The keys of the entries in the run's `memory.md`. */
  keys: string[];
  policy: Policy;
  readPolicy(): Promise<Policy>;
};

export function revocationOf(key: string): MemoryRevoked {
  return new MemoryRevoked(`${inlineCode(key)} was taken out of its memory, so the run starts afresh.`);
}

/** Of the keys that a run was given, the first that has been forgotten since. It needs no fresh read of the policy. */
export async function firstForgotten(run: Run, { store }: Deps<"store">): Promise<string | undefined> {
  const { inputs, familiar, repository } = run;
  if (!inputs?.recalled?.keys.length) return undefined;
  const namespace = await store.memories.namespaceOf(repository);
  return inputs.recalled.keys.find(
    await loadDenialCheck(store.memories, { namespace, familiar }, inputs.policy),
  );
}

/** Watches the memory that a run was given, while it works. `signal` aborts when any of it is taken away. */
export async function watchMemory(run: Run, given: Given, deps: Deps<"store" | "redact">) {
  const { context, grants, keys, readPolicy } = given;
  const { store } = deps;
  const revocation = new AbortController();
  let { policy } = given;

  const check = async () => {
    const key = await firstRevoked(store.memories, context, policy, keys);
    if (key) revocation.abort(revocationOf(key));
  };
  const checkPolicy = async () => {
    policy = await readPolicy();
    await check();
  };
  const watchers =
    keys.length > 0
      ? [await store.notifications.watch(MEMORY_TOPIC, check), poll(POLICY_POLL_MS, checkPolicy)]
      : [];

  return {
    signal: revocation.signal,

    /** Checks one last time, then decides on what the harness proposed. */
    async conclude(
      claims: MemoryClaims,
      basisOf: ProposingRun["basisOf"],
    ): Promise<MemoryReport | undefined> {
      const hasClaims = claims.proposed.length + claims.read.length > 0;
      if (keys.length === 0 && !hasClaims) return undefined;

      // Finished work does not wait for a policy that cannot be read. But then a person must approve its proposals.
      policy = await readPolicy().catch(() => ({ ...policy, "memory.approval_required": true }));
      await check();
      revocation.signal.throwIfAborted();
      if (!hasClaims || !(await store.runs.isCurrent(run))) return undefined;

      const by = { kind: "familiar", name: run.familiar } as const;
      const stamp = { by, at: new Date().toISOString(), run: run.id, thread: describeOrigin(run) };
      return processMemoryClaims(claims, { context, granted: grants, policy, stamp, basisOf }, deps);
    },

    [Symbol.dispose]() {
      for (const watcher of watchers) watcher[Symbol.dispose]();
    },
  };
}
