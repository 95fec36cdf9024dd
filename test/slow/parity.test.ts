// What a provider receives from a harness through familiard, against what it receives from the bare program.

import { readFileSync } from "node:fs";
import { execa } from "execa";
import { expect, test } from "vitest";
import { startScriptedModel } from "../../src/simulator/model/scripted-model.ts";
import { faultOf, REQUEST_SHAPES } from "../../src/simulator/model/validation.ts";
import { testFolder, untilTestEnds, writeFiles } from "../support/folders.ts";
import { PROGRAMS, using } from "../support/harnesses.ts";
import { ROOT } from "../support/processes.ts";
import { solveWith } from "../support/runner.ts";
import { needsSandbox } from "../support/stage.ts";

/** Every difference that is meant, with its reason. Any other fails the test. */
const DIFFERENCES = [
  [
    /^header (x-stainless-|x-app$|originator$|anthropic-dangerous|accept-language|sec-fetch)/,
    "It only describes the client.",
  ],
  [
    /^header (x-claude-code-session-id|x-client-request-id|thread-id|x-codex-(window-id|turn-metadata))$/,
    "It only serves tracing.",
  ],
  [/^field (metadata|client_metadata)$/, "It identifies a device, and could be stored at the provider."],
  [/^tool (web_search|ScheduleWakeup)$/, "It runs at the provider, or waits for a time after the run."],
  [
    /^line You are a Claude agent/,
    "Claude Code words its first sentence otherwise when anything is appended.",
  ],
];

const isMeant = (difference) => DIFFERENCES.some(([pattern]) => pattern.test(difference));

/** Their values differ from one start or connection to the next. */
const VARYING =
  /^(host|connection|content-length|accept-encoding|authorization|x-api-key|user-agent|session[-_]id|prompt_cache_key)$/;

const CODEX_SETTINGS = (url) => `
  model_provider = "p"
  check_for_update_on_startup = false
  analytics.enabled = false
  features = { plugins = false, apps = false }
  model_providers.p = { name = "p", base_url = "${url}/v1", env_key = "OPENAI_API_KEY" }`;

/** How a person starts each in a terminal, with nothing changed but the provider's address and calls home. */
const BARE = {
  codex: ({ url, model, effort }) => ({
    args: [
      "exec",
      "--sandbox",
      "danger-full-access",
      "--model",
      model,
      "--config",
      `model_reasoning_effort=${effort}`,
      "-",
    ],
    files: { ".codex/config.toml": CODEX_SETTINGS(url) },
  }),
  "claude-code": ({ url, model, effort }) => ({
    args: [
      ..."--print --output-format stream-json --verbose --dangerously-skip-permissions".split(" "),
      "--model",
      model,
      "--effort",
      effort,
    ],
    env: {
      ANTHROPIC_BASE_URL: url,
      IS_SANDBOX: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
    },
  }),
  pi: ({ url, provider, model, effort }) => ({
    args: ["--print", "--offline", "--provider", provider, "--model", model, "--thinking", effort],
    files: {
      ".pi/agent/models.json": JSON.stringify({
        providers: { [provider]: { baseUrl: provider === "openai" ? `${url}/v1` : url } },
      }),
    },
  }),
};

async function fromBareProgram(program, settings) {
  const received = [];
  const server = untilTestEnds(
    await startScriptedModel((each) => received.push(each) && { say: "Done." }, { isStrict: false }),
  );
  const { args, env, files = {} } = BARE[program.driver]({ ...settings, url: server.url });
  const [HOME, cwd] = [await writeFiles(await testFolder(), files), await testFolder()];
  await execa("git", ["init", "--quiet", cwd]);
  // Anything but the provider would go to a proxy that is not there.
  const offline = { HTTPS_PROXY: "http://127.0.0.1:1", NO_PROXY: "127.0.0.1" };
  const keys = { OPENAI_API_KEY: server.key, ANTHROPIC_API_KEY: server.key };
  await execa(program.command[0], [...program.command.slice(1), ...args], {
    cwd,
    input: "Hello",
    extendEnv: false,
    env: { PATH: process.env.PATH, HOME, ...offline, ...keys, ...env },
  });
  return { ...received[0], paths: [HOME, cwd] };
}

/** A request as named facts, so that two can be compared fact by fact. */
function factsOf({ request, headers }) {
  const { system, instructions, messages, input, tools = [], ...fields } = request;
  const items = messages ?? input;
  const toolsIn = (list) =>
    list.flatMap((tool) => (tool.tools ? toolsIn(tool.tools) : [tool.name ?? tool.type]));
  const valued = (kind, record) =>
    Object.entries(record).map(([name, value]) => [`${kind} ${name}`, VARYING.test(name) || value]);
  return new Map([
    ...valued("header", headers).filter(([name]) => !/^header (accept-encoding|connection)$/.test(name)),
    ...valued("field", fields),
    ...toolsIn([...tools, ...items.filter((item) => item.tools)]).map((name) => [`tool ${name}`, true]),
    ["cache marks", JSON.stringify(request).split('"cache_control"').length - 1],
  ]);
}

/** The lines of the program's own system prompt, but for those that name this start's folders or version. */
function systemLinesOf({ request, paths = [] }) {
  const { system, instructions, messages, input } = request;
  const first =
    system ??
    instructions ??
    (messages ?? input).find(({ role, content }) => role === "developer" && content).content;
  const text = typeof first === "string" ? first : first.map(({ text }) => text).join("\n");
  return text
    .split("\n")
    .filter(
      (line) => line.trim() && !line.includes("cc_version") && !paths.some((path) => line.includes(path)),
    );
}

test.for([
  ["codex", "openai", "gpt-6-sol"],
  ["codex", "openai", "gpt-5.5"],
  ["claude-code", "anthropic", "claude-sonnet-4-6"],
  ["pi", "anthropic", "claude-sonnet-4-6"],
  ["pi", "openai", "gpt-5.5"],
])("%s, with %s's %s, sends what it sends on its own", async ([driver, provider, model], context) => {
  needsSandbox(context);
  const program = { ...PROGRAMS.find((each) => each.driver === driver), provider, model };
  const effort = "high";
  const bare = await fromBareProgram(program, { provider, model, effort });
  const received = [];
  await solveWith({
    ...using(program, { familiar: { effort } }),
    model: (each) => received.push(each) && { say: "Done." },
  });

  const [theirs, ours] = [factsOf(bare), factsOf(received[0])];
  const differing = [...new Set([...theirs.keys(), ...ours.keys()])]
    .filter((name) => JSON.stringify(theirs.get(name)) !== JSON.stringify(ours.get(name)))
    .filter((name) => !isMeant(name));
  expect.soft(differing.map((name) => [name, theirs.get(name), ours.get(name)])).toEqual([]);

  const ourLines = new Set(systemLinesOf(received[0]));
  expect.soft(systemLinesOf(bare).length).toBeGreaterThan(15);
  expect
    .soft(systemLinesOf(bare).filter((line) => !ourLines.has(line) && !isMeant(`line ${line}`)))
    .toEqual([]);
  expect(JSON.stringify(received[0].request)).toMatch(/"effort":"high"/);
});

/** Anthropic's SDK no longer has these. Its older models still take them, and harnesses send them. */
const RETIRED = ["temperature", "top_k", "top_p"];

test.each([
  ["/v1/messages", "@anthropic-ai/sdk/resources/beta/messages/messages.d.ts", "MessageCreateParamsBase"],
  [
    "/v1/chat/completions",
    "openai/resources/chat/completions/completions.d.ts",
    "ChatCompletionCreateParamsBase",
  ],
  ["/v1/responses", "openai/resources/responses/responses.d.ts", "ResponseCreateParamsBase"],
])(
  "the scripted model takes no field on %s that the provider's SDK lacks, and requires what that does",
  (route, file, name) => {
    const declarations = readFileSync(`${ROOT}test/node_modules/${file}`, "utf8");
    const [body] = new RegExp(`^export interface ${name} \\{[^]*?^\\}`, "m").exec(declarations);
    const fields = Array.from(body.matchAll(/^ {4}(\w+)(\??):/gm), ([, field, optional]) => ({
      field,
      optional,
    }));
    expect(fields.map(({ field }) => field)).toEqual(
      expect.arrayContaining(
        Object.keys(REQUEST_SHAPES[route].shape).filter((field) => !RETIRED.includes(field)),
      ),
    );
    for (const { field, optional } of fields) if (!optional) expect(faultOf(route, {})).toContain(field);
    expect(faultOf(route, { unheard_of: 1 })).toContain("unheard_of");
  },
);
