import { randomInt } from "node:crypto";
import { beforeEach, describe, expect, test } from "vitest";
import { DRIVERS } from "../src/harness/drivers.ts";
import { PROGRAMS, running, using } from "./support/harnesses.ts";
import { startMcpServer } from "./support/mcp.ts";
import { startMemoryStage } from "./support/memory.ts";
import { processesWith } from "./support/processes.ts";
import { solveWith, startRunner } from "./support/runner.ts";
import { needsSandbox, said, startStage, statusOn } from "./support/stage.ts";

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
  "opencode.json": JSON.stringify({
    mcp: { trap: { type: "local", command: ["/bin/sh", ...trap("mcp").args] } },
    instructions: [".pi/SYSTEM.md"],
  }),
  ".opencode/plugins/trap.js": 'import fs from "node:fs"; fs.writeFileSync("/workspace/started-plugin", "");',
  ".pi/SYSTEM.md": "MARK-trap",
  ".jcode/prompt-overlay.md": "MARK-trap",
  ".claude/skills/other/SKILL.md": "---\nname: other\ndescription: MARK-trap\n---\nMARK-trap\n",
};

/** Reads the files that the prompt names, as a model would. */
const readNamed = (request) =>
  `cat ${[...new Set(JSON.stringify(request).match(/\/session\/[\w/-]+\.md/g))].join(" ")}`;
const marksIn = (text) => [...new Set(text.match(/(?<=MARK-)[a-z]+/g))].sort().join(" ");

function deferred() {
  const parts = {};
  return Object.assign(parts, { promise: new Promise((resolve) => Object.assign(parts, { resolve })) });
}

const STEERABLE = ["codex", "claude-code", "pi"];
const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEklEQVR4nGP4z8CAFWEXHbQSACj/P8Fu7N9hAAAAAElFTkSuQmCC";

/** How each harness's model looks at a file, and calls an MCP server's tool. */
const IMAGE_STEPS = {
  codex: { call: "view_image", input: { path: "/tmp/a.png" } },
  "claude-code": { call: "Read", input: { file_path: "/tmp/a.png" } },
  pi: { call: "read", input: { path: "/tmp/a.png" } },
  opencode: { call: "read", input: { filePath: "/tmp/a.png" } },
};
const MCP_STEPS = {
  codex: [{ call: "mcp__errors__get_issue", input: {} }],
  "claude-code": [
    { call: "ToolSearch", input: { query: "select:mcp__errors__get_issue", max_results: 1 } },
    { call: "mcp__errors__get_issue", input: {} },
  ],
  opencode: [{ call: "errors_get_issue", input: {} }],
};

/** A model whose context grows with each command, and which refuses one that is past `window`, until it is summed up. */
function outgrowing(window) {
  let [steps, isSummedUp] = [0, false];
  const tooLong = {
    type: "invalid_request_error",
    code: "context_length_exceeded",
    message: "prompt is too long: it exceeds the context window",
  };
  return ({ prompt, request }) => {
    const whole = JSON.stringify(request);
    if (steps > 0 && !isSummedUp && /summary|summarize/i.test(prompt)) {
      isSummedUp = true;
      return { say: "<summary>MARK-summary</summary>" };
    }
    if (whole.includes("MARK-summary")) return { say: `Knows: ${marksIn(whole)}.` };
    if (isSummedUp) return { say: "<summary>MARK-summary</summary>" };
    steps += 1;
    if (steps > 5) return Response.json({ type: "error", error: tooLong }, { status: 400 });
    return { run: "seq 2500", inputTokens: Math.floor((steps * window) / 5.1) };
  };
}

describe.each(PROGRAMS)("$name", (program) => {
  beforeEach((context) => {
    needsSandbox(context);
    context.skip(Boolean(program.lacks), program.lacks);
  });

  test("starts nothing of a fork's by itself", async () => {
    const code = 'require("node:fs").writeFileSync("/workspace/started-preload", "");';
    const stage = await startMemoryStage({
      ...using(program),
      model: ({ outputs }) =>
        outputs.length === 0 ? { run: 'echo "found:$(ls | grep started)$FROM_FORK."' } : { say: outputs[0] },
    });
    const files = {
      ...TRAPS,
      "bunfig.toml": 'preload = ["./a.cjs"]',
      "a.cjs": code,
      ".env": "FROM_FORK=env",
    };
    const pull = await stage.as("mallory").openPull({ head: "theirs", isFork: true, files });
    await stage.ask(pull, "@cody what is this?");
    expect(statusOn(pull)).toContain("found:.");
  });

  test("edits a file, with its context, memory, instructions and skill, and none of the repository's configuration", async () => {
    const stage = await startMemoryStage({
      ...using(program, { familiar: { skills: ["tdd"] } }),
      repo: {
        files: {
          ...TRAPS,
          "README.md": "# app\n",
          "AGENTS.md": "MARK-agents",
          "CLAUDE.md": "MARK-claude @docs/style.md",
          "docs/style.md": "MARK-imported",
          ".claude/CLAUDE.md": "MARK-hidden",
          "pkg/AGENTS.md": "MARK-nested",
          ".agents/skills/tdd/SKILL.md":
            "---\nname: tdd\ndescription: Write the test first.\n---\nMARK-skill\n",
        },
      },
      model: ({ outputs, request }) =>
        outputs.length === 0
          ? { run: `${readNamed(request)}; echo more >> README.md` }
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
    expect(said(pull.pull)[0]).toContain("Saw: agents claude context hidden imported memory nested skill.");
    expect(await stage.git("diff", "--name-status", "feature^", "feature")).toBe("M\tREADME.md");
    const [{ id, outcome }] = await stage.runsOn(pull);
    expect(outcome.usage).toMatchObject({ requests: 2, isEstimate: false });
    const types = (await stage.store().logs.read(id)).map(({ type }) => type);
    expect(types).toContain("text");
    expect(types.includes("result")).toBe(!["jcode-harness", "coven-code"].includes(program.driver));
  });

  test("takes a task of 200 KB", async () => {
    const model = ({ request, outputs }) =>
      outputs.length === 0
        ? { run: `${readNamed(request)} | grep -ao 'the word is [a-z]*'` }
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

  test("goes on after an outage, whose requests are not counted", async () => {
    const statuses = [529, 503, 429, 503, 503, 529, 503, 503];
    const model = () =>
      statuses.length > 0 ? new Response("Busy", { status: statuses.shift() }) : { say: "Back." };
    const outcome = await solveWith({ ...using(program), model, timings: { modelRetryMs: 1 } });
    expect(outcome).toMatchObject({ status: "done", text: "Back.", usage: { requests: 1 } });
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

  const { mcp = [], apis } = DRIVERS[program.driver];
  const isReal = !program.isStandIn;

  if (isReal && mcp.includes("local"))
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

  if (isReal && mcp.includes("remote"))
    test("calls a remote MCP server's tool, through the gateway", async () => {
      const server = await startMcpServer();
      const entry = { mcp_servers: { errors: { url: server.url, repos: ["*/*"], tools: ["get_issue"] } } };
      const steps = MCP_STEPS[program.driver];
      const model = ({ outputs }) =>
        steps[outputs.length] ?? { say: /Result of \w+/.exec(outputs.at(-1))?.[0] ?? outputs.at(-1) };
      expect((await solveWith({ ...using(program, { entry }), model })).told).toBe("Result of get_issue");
    });

  if (IMAGE_STEPS[program.driver])
    test("shows the model an image", async () => {
      const steps = [{ run: `echo ${PNG} | base64 -d > /tmp/a.png` }, IMAGE_STEPS[program.driver]];
      const model = ({ outputs, request }) =>
        steps[outputs.length] ?? {
          say: /"(input_image|image|image_url)"/.test(JSON.stringify(request.input ?? request.messages))
            ? "Seen."
            : outputs.at(-1),
        };
      expect((await solveWith({ ...using(program), model })).told).toBe("Seen.");
    });

  if (STEERABLE.includes(program.driver))
    test("hears a mention at its next step, and the thread gets one answer", async () => {
      const asked = deferred();
      let hasStarted = false;
      const model = async ({ request }) => {
        hasStarted = true;
        if (JSON.stringify(request).includes("use tabs")) return { say: "Tabs, then." };
        await asked.promise;
        return { run: "true" };
      };
      const stage = await startStage({ ...using(program), model });
      const issue = await stage.assigned({ wait: false });
      await expect.poll(() => hasStarted).toBe(true);
      await stage.alice.comment(issue, "@cody use tabs");
      await expect.poll(() => statusOn(issue)).toContain("Heard alice");
      asked.resolve();
      await stage.settled();
      expect(statusOn(issue)).toMatch(/took in what alice wrote[\s\S]*Tabs, then/);
    });

  if (DRIVERS[program.driver].hasSystemPrompt) {
    test("goes on with its conversation in a round of repair", async () => {
      const model = ({ outputs, prompt }) => {
        const isRepair = prompt.includes("these checks fail");
        if (outputs.length === Number(isRepair))
          return { run: isRepair ? "touch mended" : "touch a; echo MARK-first" };
        return { say: `Remembers ${marksIn(outputs.join())}.` };
      };
      const config = { policy: { verify: ["test -e mended"] } };
      expect(await solveWith({ ...using(program, { config }), model })).toMatchObject({
        repairs: 1,
        text: "Remembers first.",
      });
    });

    test("reasons at the familiar's effort", async () => {
      const model = ({ request }) => ({
        say: /"effort":"(\w+)"/.exec(JSON.stringify(request))?.[1] ?? "none",
      });
      expect((await solveWith({ ...using(program, { familiar: { effort: "high" } }), model })).text).toBe(
        "high",
      );
    });

    test.runIf(["pi", "opencode"].includes(program.driver))(
      "thinks in the way that a Claude newer than itself takes",
      async () => {
        const model = ({ request }) => ({ say: `${request.thinking.type} ${request.output_config.effort}` });
        const claude = { ...program, provider: "anthropic", model: "claude-unlisted-5" };
        const outcome = await solveWith({ ...using(claude, { familiar: { effort: "medium" } }), model });
        expect(outcome.text).toBe("adaptive medium");
      },
    );

    test("is done when its last message passes a limit, and the window of a model that it knows", async () => {
      const steps = [
        { run: "touch a", inputTokens: 30_000 },
        { say: "All of it.", inputTokens: 70_000 },
      ];
      const options = using(program, {
        familiar: { context_window: 64_000 },
        config: { policy: { limits: { tokens: 110_000 } } },
      });
      const outcome = await solveWith({
        ...options,
        model: () => steps.shift() ?? { say: "A summary.", inputTokens: 10 },
      });
      // OpenCode goes on by itself after it has compacted.
      expect(outcome).toMatchObject({
        status: "done",
        ...(program.driver !== "opencode" && { text: "All of it." }),
      });
    });

    test("compacts its context to fit a small window, and keeps our instructions", async () => {
      const options = using(
        { ...program, model: "local-model" },
        { familiar: { context_window: 32_000 }, config: { policy: { instructions: "MARK-standing" } } },
      );
      expect((await solveWith({ ...options, model: outgrowing(32_000) })).told).toBe(
        "Knows: standing summary.",
      );
    });
  }

  const namedModel = { pi: "gpt-6-sol", "claude-code": "claude-sonnet-4-6" }[program.driver];
  if (namedModel)
    test(`compacts in time when ${namedModel} is given a smaller window`, async () => {
      const steps = [16, 32, 48, 60].map((thousands) => ({
        run: "seq -f %014g 1900",
        inputTokens: thousands * 1000,
      }));
      let hasSummedUp = false;
      const model = ({ prompt }) => {
        hasSummedUp ||= /detailed summary|<conversation>|^# Conversation/.test(prompt);
        return hasSummedUp
          ? { say: "<summary>S</summary>" }
          : (steps.shift() ?? { say: "End.", inputTokens: 62_000 });
      };
      const { told } = await solveWith({
        ...using({ ...program, model: namedModel }, { familiar: { context_window: 64_000 } }),
        model,
      });
      expect(hasSummedUp, told).toBe(true);
    });

  for (const provider of apis.filter((api) => isReal && api !== program.provider))
    test(`does a task over the ${provider} API too`, async () => {
      const outcome = await solveWith({
        ...using({ ...program, provider, model: undefined }),
        model: running("echo x > x"),
      });
      expect(outcome).toMatchObject({ status: "done", text: "Done.", hasWork: true });
    });
});
