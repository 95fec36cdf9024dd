import fc from "fast-check";
import { expect, test } from "vitest";
import { createLog } from "../src/host/log.ts";
import { grantMemory } from "../src/memory/access.ts";
import { grantsOf } from "../src/memory/grants.ts";
import { processMemoryClaims } from "../src/memory/proposals.ts";
import { executeMemoryCommand } from "../src/memory/thread-commands.ts";
import { mergeLayers } from "../src/policy/merge.ts";
import { openStore } from "../src/store/store.ts";
import { testFolder, untilTestEnds } from "./support/folders.ts";
import { stampOf } from "./support/memory.ts";
import { emptyDatabase } from "./support/shared.ts";

const standing = { trust: "maintainer", isFork: false, isPrivate: true, hasOutsiderText: false };
const redact = String;

const path = fc.constantFrom("a", "A", "a/b", "a/B", "ab", "b", "x/../a", "vault/k", "VAULT/k");
const step = fc.record({
  who: fc.constantFrom(0, 1),
  verb: fc.constantFrom(
    "propose",
    "propose",
    "propose",
    "approve",
    "approve",
    "reject",
    "forget",
    "forget all",
    "allow",
  ),
  root: fc.constantFrom("own", "own", "own", "OWN", "shared", "theirs", "their shared"),
  path,
  needsApproval: fc.boolean(),
});

test("no sequence of commands and proposals makes a denied key readable, or crosses installations", async () => {
  const dataDir = await testFolder();
  const store = untilTestEnds(
    await openStore({ url: await emptyDatabase(), dataDir, log: createLog("silent", redact) }),
  );
  let count = 0;
  const seen = { readable: 0, forgotten: 0 };

  const check = async (steps) => {
    const repos = ["acme", "rival"].map((owner) => ({
      id: ++count,
      installationId: count,
      owner,
      name: "app",
      isPrivate: true,
    }));
    const forgotten = [new Set(), new Set()];

    for (const { who, verb, root, path, needsApproval } of steps) {
      const [repo, other] = [repos[who], repos[1 - who]];
      const roots = {
        own: `repo/${repo.owner}/app/`,
        OWN: `repo/${repo.owner.toUpperCase()}/APP/`,
        shared: `tenant/${repo.installationId}/`,
        theirs: `repo/${other.owner}/app/`,
        "their shared": `tenant/${other.installationId}/`,
      };
      const key = roots[root] + path + (verb === "forget all" ? "/" : "");
      const memory = {
        enabled: true,
        approval_required: needsApproval,
        write_scopes: ["repo", "tenant_shared"],
        denied: [`${roots.own}vault`, `${roots.shared}vault/`],
      };
      const { policy } = mergeLayers([{ level: "operator", name: "", block: { memory } }], []);
      const seat = {
        namespace: await store.memories.namespaceOf(repo),
        familiar: "cody",
        runTrust: standing,
      };

      if (verb === "propose") {
        const claims = { proposed: [{ key, text: `From ${repo.owner}: ${++count}` }], read: [] };
        await processMemoryClaims(
          claims,
          { context: seat, granted: grantsOf(policy, standing), policy, stamp: stampOf("cody") },
          { store, redact },
        );
      } else {
        const command = { verb: verb.split(" ")[0], targets: [key] };
        const order = {
          id: String(++count),
          command,
          // The owner of an account is an admin of its installation.
          actor: repo.owner,
          thread: { repo, number: 1 },
          policy,
          ...seat,
        };
        await executeMemoryCommand(order, { store, redact });
        if (command.verb === "forget") forgotten[who].add(key.toLowerCase());
        if (command.verb === "allow") forgotten[who].delete(key.toLowerCase());
      }

      const { keys, file } = (await grantMemory(store.memories, seat, policy, { id: "r1", text: "" }))
        .memoryFile;
      expect(file).not.toContain(other.owner);
      for (const given of keys.map((each) => each.toLowerCase())) {
        expect(given).not.toMatch(/\/vault\/|\.\./);
        expect(
          [...forgotten[who]].filter((denial) =>
            denial.endsWith("/") ? given.startsWith(denial) : given === denial,
          ),
        ).toEqual([]);
        seen.readable += 1;
        if (forgotten[who].size > 0) seen.forgotten += 1;
      }
    }
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 40 }), check), {
    seed: 20_261_226,
    numRuns: 30,
  });
  expect(Math.min(seen.readable, seen.forgotten)).toBeGreaterThan(100);
});
