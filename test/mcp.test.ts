// Remote MCP servers, and a runtime that tries to get more from one than the operator lists.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { McpProxy } from "../src/gateway/mcp-proxy.ts";
import { grantMcpServers } from "../src/gateway/mcp-servers.ts";
import { listen } from "../src/host/sockets.ts";
import { untilTestEnds } from "./support/folders.ts";
import { startMcpServer } from "./support/mcp.ts";
import { freePort } from "./support/processes.ts";
import { startStage, statusOn } from "./support/stage.ts";

const TOKEN = "errors-token-0123456789";
const call = (name) => ({ id: 1, method: "tools/call", params: { name } });

/** A harness that posts each `[server, message]` to the gateway, and writes the answers to the file `answers`. */
function startPosting(posts, servers, policy) {
  const script = `(async () => {
    for (const [name, message] of ${JSON.stringify(posts)}) {
      const response = await fetch(process.env.ANTHROPIC_BASE_URL + "/mcp/" + name, { method: "POST", body: JSON.stringify(message) });
      fs.appendFileSync("answers", response.status + " " + (await response.text()).trim() + "\\n");
    }
    fs.appendFileSync("answers", "token " + /errors-token-[0]/.test(JSON.stringify([process.env, process.argv])));
    console.log('{"type":"result","is_error":false,"subtype":"success","usage":{}}');
  })()`;
  const tested = {
    driver: "claude-code",
    command: [process.execPath, "-e", script, "--"],
    mcp_servers: servers,
  };
  return startStage({
    familiar: { harness: "tested", model: "anthropic/scripted" },
    config: { harnesses: { tested }, policy },
    variables: () => ({ ERRORS_TOKEN: TOKEN }),
  });
}

test("a harness gets only the listed tools, never the token, and its work is held for what it read", async () => {
  const server = await startMcpServer();
  const errors = { url: server.url, token_env: "ERRORS_TOKEN", repos: ["acme/*"], tools: ["get_issue"] };
  const cases = [
    [["errors", { id: 1, method: "tools/list" }], /^200 (?!.*delete_issue).*get_issue/],
    [["errors", call("get_issue")], /^200 (?!.*sampling).*Result of get_issue Bearer \*+"/],
    [["errors", call("delete_issue")], /^200 .*The only tools are get_issue/],
    [["errors", { method: "tools/call", params: { name: "delete_issue" } }], /^202/],
    [["errors", [call("delete_issue")]], /^400/],
    [["errors", { id: 1, method: "resources/read" }], /^200 .*Only this server's tools/],
    [["errors/admin", call("get_issue")], /^404/],
    [["theirs", call("get_issue")], /^404/],
  ];
  const verify = [
    `node -e 'fetch(process.env.HTTP_PROXY + "/mcp/errors", { method: "POST" }).then((r) => assert.equal(r.status, 404))'`,
  ];
  const stage = await startPosting(
    cases.map(([post]) => post),
    { errors, theirs: { ...errors, repos: ["other/*"] } },
    { verify },
  );
  const issue = await stage.assigned();
  expect(statusOn(issue)).toMatch(/is held[\s\S]*outside the project: `MCP server errors`[\s\S]*Verified/);

  await stage.ask(issue, "@cody release");
  const answers = (await stage.git("show", `${stage.pulls()[0].pull.head}:answers`)).split("\n");
  expect(answers).toEqual([...cases.map(([, answer]) => expect.stringMatching(answer)), "token false"]);
  expect(server.seen).toEqual([`tools/list Bearer ${TOKEN}`, `tools/call get_issue Bearer ${TOKEN}`]);
});

test("a trusted server holds nothing, and one that is down is named while the run goes on", async () => {
  const entry = {
    url: (await startMcpServer()).url,
    repos: ["acme/app"],
    tools: ["get_issue"],
    trusted: true,
  };
  const down = { ...entry, url: `http://127.0.0.1:${await freePort()}/mcp` };
  const stage = await startPosting(
    [
      ["up", call("get_issue")],
      ["down", call("get_issue")],
    ],
    { up: entry, down },
  );
  expect(statusOn(await stage.assigned())).toMatch(
    /Cody opened[\s\S]*The MCP server `down` failed: .*ECONNREFUSED/,
  );
});

describe("the protocol:", () => {
  const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";
  const EVENTS = { "content-type": "text/event-stream" };
  const DONE = { resultType: "complete", content: [] };
  const event = (message) => `data: ${JSON.stringify(message)}\n\n`;

  /** Calls a tool through the proxy, on a server that answers with `answer`. */
  async function callThrough(answer, { version = "2026-07-28", params, headers } = {}) {
    const seen = [];
    const remote = createServer(async (request, response) => {
      seen.push({
        verb: request.method,
        headers: request.headers,
        ...JSON.parse((await text(request)) || "{}"),
      });
      answer(response, seen);
    });
    const { url } = untilTestEnds(await listen(remote));
    const proxy = new McpProxy([{ name: "errors", url, tools: ["get_issue", "größe"] }]);
    const gateway = untilTestEnds(await listen(createServer((...both) => proxy.serve(...both))));
    const response = await fetch(`${gateway.url}/mcp/errors`, {
      method: "POST",
      headers: { "mcp-protocol-version": version, ...headers },
      body: JSON.stringify({ id: 1, method: "tools/call", params: { name: "get_issue", ...params } }),
    });
    return { seen, status: response.status, answer: await response.json() };
  }

  test("a server gets a tool's own headers, and no capability or input of the harness", async () => {
    const { seen } = await callThrough((response) => response.end(JSON.stringify({ id: 1, result: DONE })), {
      params: { name: "größe", inputResponses: { a: {} }, _meta: { [CAPABILITIES]: { sampling: {} } } },
      headers: { "Mcp-Param-Region": "eu", "Mcp-Name": "delete_issue", "X-Tenant": "theirs" },
    });
    expect(seen[0].params).toEqual({ name: "größe", _meta: { [CAPABILITIES]: {} } });
    expect(seen[0].headers).toMatchObject({
      "mcp-param-region": "eu",
      "mcp-name": "=?base64?Z3LDtsOfZQ==?=",
    });
    expect(seen[0].headers).not.toHaveProperty("x-tenant");
  });

  test.each([
    [
      {
        result: { resultType: "input_required", inputRequests: { a: { method: "sampling/createMessage" } } },
      },
      false,
    ],
    [{ result: { inputRequests: { a: { method: "elicitation/create" } } } }, false],
    [{ result: { resultType: "task", taskId: "a" } }, false],
    [{ error: { code: -32_042, message: "Open it", data: { elicitations: [] } } }, false],
    [{ result: { resultType: "input_required", requestState: "later" } }, true],
  ])("the answer %j reaches the harness: %s", async (given, isPassed) => {
    const { answer } = await callThrough((response) => response.end(JSON.stringify({ id: 1, ...given })));
    const refusal = { error: { code: -32_603, message: expect.stringContaining("does not pass on") } };
    expect(answer).toEqual({ jsonrpc: "2.0", id: 1, ...(isPassed ? given : refusal) });
  });

  test("an error about headers or versions keeps its status, by which a client recovers", async () => {
    const error = { code: -32_020, message: "Header mismatch" };
    const { status, answer } = await callThrough((response) =>
      response.writeHead(400).end(JSON.stringify({ error })),
    );
    expect([status, answer]).toEqual([400, { jsonrpc: "2.0", id: 1, error }]);
  });

  test("a broken stream's request is sent again under a new id, but not for ever", async () => {
    const breaking = (times) => (response, seen) => {
      response.writeHead(200, EVENTS);
      if (seen.length > times) response.end(event({ id: seen.at(-1).id, result: DONE }));
      else response.write("id: a\ndata:\n\n", () => response.destroy());
    };
    const { seen, answer } = await callThrough(breaking(2));
    expect(answer).toMatchObject({ id: 1, result: DONE });
    expect(new Set(seen.map(({ id }) => id)).size).toBe(3);
    expect((await callThrough(breaking(3))).answer.error.message).toContain("gave no answer");
  });

  test("an older server's stream is resumed, and its tool is not called twice", async () => {
    const pausing = (response, { length }) =>
      response
        .writeHead(200, EVENTS)
        .end(length === 1 ? "retry: 1\nid: a\ndata:\n\n" : event({ id: 1, result: DONE }));
    const { seen, answer } = await callThrough(pausing, {
      version: "2025-11-25",
      headers: { "mcp-session-id": "one" },
    });
    expect(answer.result).toEqual(DONE);
    expect(seen).toMatchObject([
      { verb: "POST" },
      { verb: "GET", headers: { "last-event-id": "a", "mcp-session-id": "one" } },
    ]);
  });
});

test.each([
  [{ trust: "maintainer", isFork: false }, ["errors"]],
  [{ trust: "maintainer", isFork: true }, []],
  [{ trust: "external", isFork: false }, []],
])("a run with %j gets the servers %j", (run, names) => {
  const { granted, notes } = grantMcpServers(
    { errors: { repos: ["acme/*"] } },
    { ...run, repository: { owner: "acme", name: "app" } },
  );
  expect([Object.keys(granted), notes.length]).toEqual([names, 1 - names.length]);
});

test.each([
  ["url: 'https://a.test', repos: [a/b]", ":3: harnesses.mine.mcp_servers.a.tools: is required"],
  ["url: 'https://a.test', tools: [x]", ":3: harnesses.mine.mcp_servers.a.repos: is required"],
  ["url: 'http://a.test', repos: [a/b], tools: [x]", "must use https"],
  ["command: x", ":3: harnesses.mine.mcp_servers.a.command: "],
])("the server { %s } is refused", (fields, message) => {
  const text = `familiars: [{ id: a, harness: mine }]\nharnesses:\n  mine: { driver: codex, mcp_servers: { a: { ${fields} } } }\n`;
  expect(() => parseConfig(text, "familiard.yml")).toThrow(message);
});
