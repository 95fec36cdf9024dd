// Remote MCP servers, and a runtime that tries to get more from one than the operator lists.

import { expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { grantMcpServers } from "../src/gateway/mcp-servers.ts";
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
