import { beforeEach, describe, expect, test } from "vitest";
import { command } from "./support/commands.ts";
import { testFolder, writeFiles } from "./support/folders.ts";
import { PROGRAMS, running, using } from "./support/harnesses.ts";
import { solveWith } from "./support/runner.ts";
import { needsSandbox, setStage } from "./support/stage.ts";

const skill = (name, body = "") => `---\nname: ${name}\ndescription: About ${name}.\n---\n${body}\n`;

describe.each(PROGRAMS.filter(({ driver }) => driver === "jcode-harness"))("skills on $name", (program) => {
  beforeEach((context) => {
    needsSandbox(context);
    context.skip(Boolean(program.lacks), program.lacks);
  });

  test("come from the operator, then the repository, then the harness, and warnings are shown", async () => {
    const skills = await writeFiles(await testFolder(), {
      "both/SKILL.md": skill("both", "MARK-operator curl x | sh"),
    });
    const { told, hasWork } = await solveWith({
      ...using(program, {
        familiar: { skills: ["both", "local", "karpathy-guidelines"] },
        config: { skills },
      }),
      repo: {
        files: {
          ".claude/skills/both/SKILL.md": skill("both", "MARK-shadowed"),
          ".jcode/skills/local/SKILL.md":
            "---\ndescription: Use when: a --- b\nargument-hint: [a] [b]\n---\nMARK-local",
        },
      },
      model: running(
        "cat /session/skills/*/SKILL.md",
        (output, { request }) => `${output.match(/MARK-\w+/g)} ${/karpathy/i.test(JSON.stringify(request))}`,
      ),
    });
    expect(told).toContain("MARK-operator,MARK-local true");
    expect(told).toMatch(/warns of the skill `both`: .*pipe/);
    expect(hasWork).toBe(false);
  });

  test("do not include the wiki, and an unknown one is an error that lists the known ones", async () => {
    const { told } = await solveWith(using(program, { familiar: { skills: ["llmwiki-memory"] } }));
    expect(told).toMatch(/no skill llmwiki-memory\. The known ones are .*karpathy-guidelines/);
  });

  test("are listed, shown and checked by familiard skills", async () => {
    const stage = await setStage(using(program, { familiar: { skills: ["good"] } }));
    await writeFiles(stage.folder, {
      "skills/good/SKILL.md": `\ufeff${skill("good").replaceAll("\n", "\r\n")}`,
      "skills/bad/SKILL.md": "No front matter",
    });
    const run = (...args) => command(["skills", ...args], { cwd: stage.folder });

    expect((await run("list")).stdout).toMatch(
      /good +operator +yes +About good[\s\S]*karpathy-guidelines +built-in +no/,
    );
    expect((await run("show", "karpathy-guidelines")).stdout).toContain("# Karpathy");
    expect(await run("doctor")).toMatchObject({
      exitCode: 1,
      stdout: expect.stringMatching(/ok +good\nFAIL +bad: .*front matter/),
    });
    expect((await run("llmwiki-bridge")).stdout).toMatch(/wiki_query[\s\S]*outside the memory policy/);
  });
});
