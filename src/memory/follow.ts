import type { Policy } from "../config/policy.ts";
import { poll } from "../host/timers.ts";
import { Interrupted } from "../run/errors.ts";
import type { MemoryClaims, MemoryReport } from "../run/outcome.ts";
import type { Run } from "../run/run.ts";
import { threadName } from "../run/trigger.ts";
import { POLL_MS } from "../runner/watch.ts";
import type { Store } from "../store/store.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import { firstRevoked, type Granted, type MemoryContext } from "./access.ts";
import { judgeClaims } from "./proposals.ts";

/** `forget` is in our own store. A denial in a policy file has to be fetched. */
const POLICY_POLL_MS = 60_000;

type Start = {
  context: MemoryContext;
  granted: Granted | undefined;
  policy: Policy;
  readPolicy(): Promise<Policy>;
};

/** Follows a run's memory while it works. `signal` aborts when something that it was given is taken away. */
export function followMemory(
  run: Run,
  { context, granted, readPolicy, ...start }: Start,
  { store, redact }: { store: Store; redact: Redact },
) {
  const keys = granted?.recollection?.keys ?? [];
  const revocation = new AbortController();
  let { policy } = start;

  const look = async () => {
    const key = await firstRevoked(store.memories, context, policy, keys);
    if (key)
      revocation.abort(
        new Interrupted(`${inlineCode(key)} was taken out of its memory, so the run starts afresh.`),
      );
  };
  const refresh = async () => {
    policy = await readPolicy();
  };
  const polls = keys.length > 0 ? [poll(POLL_MS, look), poll(POLICY_POLL_MS, refresh)] : [];

  return {
    signal: revocation.signal,

    /** Takes a last look, then judges what the harness said. */
    async conclude(claims: MemoryClaims = { proposed: [], read: [] }): Promise<MemoryReport | undefined> {
      const hasClaims = Object.values(claims).some((list) => list.length > 0);
      if (keys.length === 0 && !hasClaims) return undefined;

      // Finished work is not thrown away for want of a policy. But then a person must look at what it proposes.
      await refresh().catch(() => {
        policy = { ...policy, "memory.approval_required": true };
      });
      await look();
      revocation.signal.throwIfAborted();
      if (!hasClaims || !(await store.runs.isCurrent(run))) return undefined;

      const by = { kind: "familiar", name: run.familiar } as const;
      const stamp = { by, at: new Date().toISOString(), run: run.id, thread: threadName(run.thread) };
      return judgeClaims(claims, { context, granted: granted?.grants, policy, stamp }, { store, redact });
    },

    [Symbol.dispose]() {
      for (const each of polls) each[Symbol.dispose]();
    },
  };
}
