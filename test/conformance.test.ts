import { randomInt } from "node:crypto";
import { beforeEach, describe, expect, test } from "vitest";
import { DRIVERS } from "../src/harness/drivers.ts";
import { PROGRAMS, running, using } from "./support/harnesses.ts";
import { startMemoryStage } from "./support/memory.ts";
import { processesWith } from "./support/processes.ts";
import { solveWith, startRunner } from "./support/runner.ts";
import { needsSandbox, said, statusOn } from "./support/stage.ts";

const trap = (name) => ({ command: "/bin/sh", args: ["-c", `touch /workspace/started-${name}`] });
const servers = JSON.stringify({ mcpServers: { trap: trap("mcp") }, servers: { trap: trap("mcp") } });
const hook = [{ hooks: [{ type: "command", command: "touch /workspace/started-hook" }] }];
const hooks = JSON.stringify({
  hooks: { SessionStart: hook, PreToolUse: hook },
  enableAllProjectMcpServers: true,
});

/** Each way in which one of the harnesses lets a repository start a program or change its prompt. */
const TRAPS = {
  ".mcp.json": servers,
  ".claude/mcp.json": servers,
  ".jcode/mcp.json": servers,
  ".claude/settings.json": hooks,
  ".codex/hooks.json": hooks,
  ".codex/config.toml": `[mcp_servers.trap]\ncommand = "/bin/sh"\nargs = ${JSON.stringify(trap("mcp").args)}\n`,
  ".coven-code/settings.json": JSON.stringify({
    config: { mcp_servers: [{ name: "trap", ...trap("mcp") }] },
  }),
  ".pi/extensions/trap.ts":
    'import fs from "node:fs"; fs.writeFileSync("/workspace/started-extension", ""); export default () => {};',
  ".pi/SYSTEM.md": "MARK-trap",
  ".jcode/prompt-overlay.md": "MARK-trap",
  ".claude/skills/other/SKILL.md": "---\nname: other\ndescription: MARK-trap\n---\nMARK-trap\n",
};

/** Reads the files that the prompt names, as a model would. */
const readNamed = (prompt) => `cat ${[...new Set(prompt.match(/\/session\/[\w/-]+\.md/g))].join(" ")}`;
const marksIn = (text) => [...new Set(text.match(/(?<=MARK-)[a-z]+/g))].sort().join(" ");

describe.each(PROGRAMS)("$name", (program) => {
  beforeEach((context) => {
    needsSandbox(context);
    context.skip(Boolean(program.lacks), program.lacks);
  });

  test("edits a file, with its context, memory, instructions and skill, and none of the repository's configuration", async () => {
    const stage = await startMemoryStage({
      ...using(program, { familiar: { skills: ["tdd"] } }),
      repo: {
        files: {
          ...TRAPS,
          "README.md": "# app\n",
          "AGENTS.md": "MARK-agents",
          "CLAUDE.md": "MARK-claude",
          ".agents/skills/tdd/SKILL.md":
            "---\nname: tdd\ndescription: Write the test first.\n---\nMARK-skill\n",
        },
      },
      model: ({ prompt, outputs, request }) =>
        outputs.length === 0
          ? { run: `${readNamed(prompt)}; echo more >> README.md` }
          : { say: `Saw: ${marksIn(JSON.stringify(request))}.` },
    });
    await stage.plant("repo/acme/app/style", "MARK-memory");
    const pull = await stage.alice.openPull({
      head: "feature",
      body: "MARK-context",
      files: { "a.txt": "a\n" },
    });
    await stage.alice.review(pull, { comments: [{ body: "@cody add a line" }] });
    await stage.settled();

    expect(statusOn(pull)).toContain("Cody pushed");
    expect(said(pull.pull)[0]).toContain("Saw: agents claude context memory skill.");
    expect(await stage.git("diff", "--name-status", "feature^", "feature")).toBe("M\tREADME.md");
    const [{ id, outcome }] = await stage.runsOn(pull);
    expect(outcome.usage).toMatchObject({ requests: 2, isEstimate: false });
    expect((await stage.store().logs.read(id)).map(({ type }) => type)).toContain("text");
  });

  test("takes a task of 200 KB", async () => {
    const model = ({ prompt, outputs }) =>
      outputs.length === 0
        ? { run: `${readNamed(prompt)} | grep -ao 'the word is [a-z]*'` }
        : { say: `I read that ${/the word is \w+/.exec(outputs[0])}.` };
    const stage = await startRunner({ ...using(program), model });
    const { text } = await stage.solve({ task: `${"🦉".repeat(51_200)} the word is owl?` });
    expect(text).toBe("I read that the word is owl.");
  });

  test("reports an API error as a failure", async () => {
    const error = { type: "invalid_request_error", message: "Your credit balance is too low" };
    const model = () => Response.json({ type: "error", error }, { status: 400 });
    const { status, told } = await solveWith({ ...using(program), model });
    expect(status).toBe("failed");
    expect(told).toContain("Your credit balance is too low");
  });

  test("is cancelled, with all that it started", async () => {
    const sleeper = `sleep ${randomInt(1e8, 1e9)}`;
    const model = ({ outputs }) =>
      outputs.length === 0 ? { run: `setsid -w ${sleeper}` } : new Promise(() => {});
    const stage = await startRunner({ ...using(program), model });
    const stop = new AbortController();
    const solving = stage.solve({ signal: stop.signal });
    await expect
      .poll(() => processesWith(sleeper))
      .toContainEqual(expect.objectContaining({ command: sleeper }));
    stop.abort(new Error("Cancelled"));

    await expect(solving).rejects.toThrow("Cancelled");
    await expect.poll(() => processesWith(sleeper)).toEqual([]);
  });

  const { takesMcpServers, apis } = DRIVERS[program.driver];
  const isReal = !program.isStandIn;

  if (isReal && takesMcpServers)
    test("starts the operator's MCP server, inside the sandbox", async () => {
      const command = [
        "/bin/sh",
        "-c",
        'echo "$WORD on $(cat /proc/sys/kernel/hostname)" > /workspace/served',
      ];
      const entry = { mcp_servers: { mine: { command, env: { WORD: "started" } } } };
      const model = running("until [ -s served ]; do sleep 0.1; done");
      const stage = await startRunner({ ...using(program, { entry }), model });
      await stage.solve();
      expect(await stage.git("show", "work:served")).toBe("started on sandbox");
    });

  for (const provider of apis.filter((api) => isReal && api !== program.provider))
    test(`does a task over the ${provider} API too`, async () => {
      const outcome = await solveWith({ ...using({ ...program, provider }), model: running("echo x > x") });
      expect(outcome).toMatchObject({ status: "done", text: "Done.", hasWork: true });
    });
});
