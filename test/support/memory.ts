import { propose } from "../../src/memory/edits.ts";
import { NO_SETTINGS } from "../../src/memory/memory-set.ts";
import { editMemorySet } from "../../src/memory/storage.ts";
import { said, startStage } from "./stage.ts";

/** Reports every `MARK-word` in any file that the harness can read, apart from the system's programs. */
export const SEARCH = `
  { grep -rahoE 'MARK-[a-z]+' $(ls -d /* | grep -vE '^/(usr|bin|sbin|lib.*|proc|dev|sys|root|home|opt)$') 2>/dev/null
    cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -aoE 'MARK-[a-z]+'; } | sort -u | xargs echo Found: | finish -`;

export const stampOf = (name) => ({ by: { kind: "person", name }, at: new Date().toISOString() });

/** A harness that proposes `[key, text]` pairs in its result. */
export function proposing(pairs, more = {}) {
  const proposed = pairs.map(([key, summary]) => ({ key, summary, approval: "applied" }));
  return `finish Done '${JSON.stringify({ memory_used: { enabled: true, proposed, ...more } })}'`;
}

/** The stage with memory on. */
export async function startMemoryStage({ memory, config, ...options } = {}) {
  const policy = { ...config?.policy, memory: { enabled: true, ...memory } };
  const stage = await startStage({ harness: "finish Done", ...options, config: { ...config, policy } });
  const { world } = stage.github;

  const namespaceOf = (repo = stage.repo) =>
    stage.store().memories.namespaceOf({ ...repo, installationId: world.installationOf(repo) });

  /** Comments on a fresh issue, and returns what familiard answered there. */
  const say = async (text, { login = "alice", repo = stage.repo, author = login, body } = {}) => {
    const issue = await stage.github.person(repo, author).openIssue({ title: "A thread", body });
    await stage.github.person(repo, login).comment(issue, text);
    await stage.settled();
    return said(issue).join("\n");
  };

  const run = async (script, options) => {
    await stage.setHarness(script);
    return say("@cody what do you know?", options);
  };

  return {
    ...stage,
    say,
    run,
    namespaceOf,
    tenant: { scope: "tenant_shared", installationId: world.installationOf(stage.repo) },

    /** The marks that a run finds in its sandbox. */
    found: async (options) => /Found:(.*)/.exec(await run(SEARCH, options))[1].match(/(?<=MARK-)\w+/g) ?? [],

    entries: async (space) => (await stage.store().memories.read(space ?? (await namespaceOf()))).entries,

    /** Stores an entry, approved unless it is `pending`. */
    async plant(key, text, { space, pending, ...fields } = {}) {
      const stamp = stampOf("alice");
      await editMemorySet(stage.store().memories, space ?? (await namespaceOf()), NO_SETTINGS, (shelf) => {
        const { entry, reason } = propose(
          shelf,
          { key, text, stamp, approval: pending ? undefined : stamp },
          String,
        );
        if (reason) throw new Error(reason);
        shelf.put({ ...entry, ...fields }, "planted", stamp);
      });
    },
  };
}
