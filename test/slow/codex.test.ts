import { expect, test } from "vitest";
import { command } from "../support/commands.ts";
import { expectEveryScene } from "../support/demo.ts";
import { familiard, pathWithout, ROOT } from "../support/processes.ts";
import { needsSandbox, said, startStage } from "../support/stage.ts";

test("demo --harness codex uses the Codex on PATH, or says how to install it", async (context) => {
  needsSandbox(context);
  const PATH = await pathWithout(/codex/);
  expect((await command(["demo", "--harness", "codex"], { env: { PATH } })).stderr).toContain(
    "npm install -g @openai/codex",
  );
  expectEveryScene(
    await familiard(["demo", "--harness", "codex"], {
      env: { PATH: `${PATH}:${ROOT}test/node_modules/.bin` },
    }),
  );
});

test("with a real harness, an issue goes through a failed verify, a review and a failed check", async () => {
  const scenes = [
    ["Checks fail on this pull request", "grep -o 'add a licence' ../session/context.md > LICENCE"],
    ["A reviewer wrote", "grep -o 'Add [a-z]*' ../session/task.md > notes"],
    ["these checks fail on", "echo right > answer"],
    ["Resolve issue", "echo wrong > answer"],
  ];
  const model = ({ prompt, outputs }) =>
    // A round of repair goes on with the first turn's conversation.
    outputs.length > Number(prompt.includes("these checks fail on"))
      ? { say: "Done." }
      : { run: scenes.find(([cue]) => prompt.includes(cue))[1] };
  const stage = await startStage({
    familiar: { harness: "codex" },
    model,
    config: { policy: { verify: ["grep right answer"] } },
  });
  await stage.assigned();
  const [pull] = stage.pulls();
  expect(pull.body).toContain("**Verified** after 1 round of repair");

  await stage.alice.review(pull, {
    comments: ["tests", "docs", "types"].map((what) => ({ body: `Add ${what}` })),
  });
  await stage.settled();
  expect(said(pull.pull)).toHaveLength(3);
  await stage.alice.finishJob(pull, { log: "error: add a licence\n" });
  await stage.settled();

  const files = await stage.git(
    "show",
    ...["answer", "notes", "LICENCE"].map((name) => `${pull.pull.head}:${name}`),
  );
  expect(files).toBe("right\nAdd tests\nAdd docs\nAdd types\nadd a licence");
  expect(await stage.git("rev-list", "--count", `main..${pull.pull.head}`)).toBe("4");
});
