// The driver for the Agent Client Protocol, against agents that misbehave. `conformance` has a real one.

import { expect, test } from "vitest";
import { using } from "./support/harnesses.ts";
import { solveWith } from "./support/runner.ts";
import { startStage, statusOn } from "./support/stage.ts";

/** An agent that runs `onPrompt`, which has `send`, `ask`, `say` and `end`. */
function agent(onPrompt, { version = 1, entry } = {}) {
  const script = `
    const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
    const answers = new events.EventEmitter();
    const ask = async (method, params) => (send({ id: method, method, params }), (await events.once(answers, method))[0]);
    const update = (text) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
    const say = (text) => send({ method: "session/update", params: { update: update(text) } });
    readline.createInterface({ input: process.stdin }).on("line", async (line) => {
      const { id, method, result, error } = JSON.parse(line);
      const end = (stopReason = "end_turn") => send({ id, result: { stopReason } });
      if (!method) answers.emit(id, result ?? error);
      if (method === "initialize") send({ id, result: { protocolVersion: ${version} } });
      if (method === "session/new") send({ id, result: { sessionId: "s" } });
      if (method === "session/prompt") { fs.writeFileSync("work", "x"); ${onPrompt} }
    });`;
  return using({ driver: "acp", provider: "openai", command: [process.execPath, "-e", script] }, { entry });
}

test("an agent is allowed what it asks for, gets no file or terminal of the host, and is stopped if it lingers", async () => {
  const options = agent(`
    const options = [{ optionId: "no", kind: "reject_once" }, { optionId: "yes", kind: "allow_once" }];
    say((await ask("session/request_permission", { options })).outcome.optionId);
    for (const name of ["fs/read_text_file", "fs/write_text_file", "terminal/create"]) say(" " + (await ask(name, { path: "/etc/passwd" })).code);
    end(); setInterval(() => {}, 1000);`);
  expect(await solveWith(options)).toMatchObject({ status: "done", text: "yes -32601 -32601 -32601" });
});

test.each([
  [
    "answers with an error",
    agent('send({ id, error: { code: 1, message: "Sign in first" } })'),
    /session\/prompt: Sign in first/,
  ],
  [
    "answers with something else",
    agent("send({ id, result: 7 })"),
    /answer to session\/prompt breaks the protocol/,
  ],
  [
    "answers a request that nobody made",
    agent("send({ id: null, error: { code: -32700 } })"),
    /breaks the protocol.*-32700/,
  ],
  ["runs out of tokens", agent('end("max_tokens")'), /The agent stopped: max_tokens/],
  ["exits in the middle", agent('say("Hm"); process.exit(0)'), /stopped before its end/],
])("an agent that %s fails with the cause, and its work is kept", async (_, options, cause) => {
  expect(await solveWith(options)).toMatchObject({
    status: "failed",
    hasWork: true,
    told: expect.stringMatching(cause),
  });
});

test("an agent that speaks another version is told nothing", async () => {
  expect(await solveWith(agent("", { version: 9 }))).toMatchObject({
    hasWork: false,
    told: expect.stringContaining("expected version 1"),
  });
});

test("what `hide` names is hidden from the agent, and protected", async () => {
  const options = agent(
    'say("Saw " + fs.existsSync(".qwen")); fs.mkdirSync("lib/.qwen", { recursive: true }); fs.writeFileSync("lib/.qwen/a", ""); end()',
    { entry: { hide: [".qwen"] } },
  );
  const stage = await startStage({ ...options, repo: { files: { ".qwen/settings.json": "{}" } } });
  expect(statusOn(await stage.assigned())).toMatch(/protected paths: `lib\/.qwen\/a`[\s\S]*Saw false/);
});
