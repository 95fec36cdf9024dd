import { expect, test } from "vitest";
import { exportMemory, importMemory } from "../src/memory/archive.ts";
import { readMemoryCommand } from "../src/memory/command-syntax.ts";
import { MODERATION } from "../src/memory/edits.ts";
import { MemorySet, NO_SETTINGS } from "../src/memory/memory-set.ts";
import { stampOf, startMemoryStage } from "./support/memory.ts";
import { said } from "./support/stage.ts";

const KEY = "repo/acme/app/build";
const proposing = (summary, files) =>
  `report '${JSON.stringify({ proposed: [{ key: KEY, summary, files }] })}'`;

test("an entry is fresh while its files are as the run found or left them, and then stale until someone acts", async () => {
  const stage = await startMemoryStage({ repo: { files: { Makefile: "old\n", other: "1\n" } } });
  await stage.run(
    `echo new > Makefile; ${proposing("Run make.", ["./Makefile", "../x", "missing"])}; finish Done`,
  );
  await stage.say(`@cody approve ${KEY}`);
  const isStaleAfter = async (files) => {
    await stage.alice.push(files);
    const answer = await stage.run(
      "grep -q 'Stale.*Makefile' ../session/memory.md && finish Warned || finish Fine",
    );
    const [{ stale = false }] = await stage.entries();
    expect([answer.includes("Warned"), answer.includes("(stale)")]).toEqual([stale, stale]);
    return stale;
  };
  expect([await isStaleAfter({ other: "2\n" }), await isStaleAfter({ Makefile: "new\n" })]).toEqual([
    false,
    false,
  ]);
  expect([await isStaleAfter({ Makefile: "third\n" }), await isStaleAfter({ Makefile: "new\n" })]).toEqual([
    true,
    true,
  ]);
  expect(await stage.say("@cody memory")).toMatch(/Stale:.*`Makefile`.*@cody confirm m-/);

  const { memories } = stage.store();
  const exported = await exportMemory(memories);
  await memories.purge(await stage.namespaceOf(), stampOf("alice"));
  await importMemory(memories, {
    file: "a.json",
    text: JSON.stringify(exported),
    stamp: stampOf("alice"),
    redact: String,
  });
  expect(await stage.entries()).toMatchObject([{ files: ["Makefile"], stale: true }]);

  expect(await stage.say(`@cody confirm ${KEY}`)).toContain("no longer stale");
  expect([await isStaleAfter({ other: "3\n" }), await isStaleAfter({ Makefile: "old\n" })]).toEqual([
    false,
    true,
  ]);
  expect(await stage.run(`${proposing("Run just.")}; finish Done`)).toMatch(
    /Run just.[\s\S]*Approving it erases this:[\s\S]*Run make./,
  );
  await stage.say(`@cody approve ${KEY}`);
  expect(await isStaleAfter({ Makefile: "last\n" })).toBe(false);
});

test.each([
  ["maintainer", "maintainer", true],
  ["admin", "maintainer", false],
  ["admin", "admin", true],
  ["operator", "admin", false],
  ["maintainer", "operator", true],
])(
  "a denial by the %s can be lifted by the %s: %s, also after they forget the key again",
  (maker, lifter, isLifted) => {
    const namespace = { scope: "repo", installationId: 1, repoId: 1, names: ["acme/app"] };
    const memory = new MemorySet({ namespace, entries: [], denials: [] }, NO_SETTINGS);
    for (const [verb, rank] of [
      ["forget", maker],
      ["forget", lifter],
      ["allow", lifter],
    ])
      MODERATION[verb](memory, KEY, { stamp: stampOf("x"), rank });
    expect(memory.denied).toEqual(isLifted ? [] : [KEY]);
  },
);

test.each([
  ["@cody confirm m-0123456789", true],
  [`@cody confirm \`${KEY}\``, true],
  ["@cody confirm", false],
  ["@cody confirm src/a.ts is unused", false],
])("%j is a command: %s", (text, isCommand) => expect(readMemoryCommand(text) !== undefined).toBe(isCommand));

test("a run that addresses a review is asked for the lasting rule behind it", async () => {
  const stage = await startMemoryStage({
    harness: "grep -q 'propose that rule' ../session/system.md && finish Asked || finish 'Not asked'",
  });
  const pull = await stage.openPull();
  await stage.alice.review(pull, { body: "@cody we never use var" });
  await stage.settled();
  expect([said(pull)[0], await stage.say("@cody why?")]).toEqual([
    expect.stringContaining("Asked"),
    expect.stringContaining("Not asked"),
  ]);
});
