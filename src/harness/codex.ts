import { z } from "zod";
import { APIS } from "../gateway/apis.ts";
import {
  type Dialogue,
  type Driver,
  type HarnessEvent,
  type Input,
  type LaunchContext,
  mcpEntries,
} from "./driver.ts";
import { toolResult } from "./events.ts";
import { jsonRpcClient } from "./json-rpc.ts";

/** Each of these would load the repository's own configuration, contact OpenAI, or outlive the run. */
const DISABLED_FEATURES = [
  "hooks",
  "plugins",
  "apps",
  "memories",
  "daemon_auto_start",
  "unbounded_connection_retries",
];

const withId = z.object({ id: z.string().max(200) });
const counts = z.object({ inputTokens: z.number(), outputTokens: z.number() });

/** The fields that we read of the app server's notifications. */
const notification = z.object({
  threadId: z.string(),
  item: z
    .object({
      type: z.string(),
      text: z.string().optional(),
      command: z.string().optional(),
      tool: z.string().nullish(),
      aggregatedOutput: toolResult,
      result: z.object({ content: toolResult }).nullish().catch(undefined),
    })
    .optional(),
  tokenUsage: z.object({ last: counts }).optional(),
  turn: z.object({ status: z.string(), error: z.object({ message: z.string() }).nullish() }).optional(),
});

const TOOL_ITEMS = ["commandExecution", "fileChange", "mcpToolCall", "imageView"];

/** OpenAI's Codex CLI. It runs as its app server, since `codex exec` takes no message while it works. */
export const codex: Driver = {
  program: "codex",
  testedWith: "0.177",
  installHint: "Install it with npm install -g @openai/codex.",
  apis: ["openai"],
  mcp: ["local", "remote"],
  takesModelSettings: true,
  hasSystemPrompt: true,
  keepsState: true,
  hidden: [".codex", ".agents"],

  start: (context) => ({
    args: [
      "app-server",
      ...Object.entries(settingsOf(context))
        .filter(([, value]) => value !== undefined)
        .flatMap(([key, value]) => ["--config", `${key}=${JSON.stringify(value)}`]),
    ],
    env: { CODEX_HOME: context.inside.state },
    converse: (input) => converse(input, context),
  }),
};

function settingsOf({ model, mcpServers, mcpUrls }: LaunchContext): Record<string, unknown> {
  const local = mcpEntries(mcpServers).entries.flatMap(([name, { command, args, env }]) => [
    [`mcp_servers.${name}.command`, command],
    [`mcp_servers.${name}.args`, args],
    ...Object.entries(env).map(([key, value]) => [`mcp_servers.${name}.env.${key}`, value]),
  ]);
  const remote = Object.entries(mcpUrls).map(([name, url]) => [`mcp_servers.${name}.url`, url]);
  return {
    model: model.name,
    model_reasoning_effort: model.effort,
    model_context_window: model.contextWindow,
    model_provider: "gateway",
    "model_providers.gateway.name": "familiard",
    "model_providers.gateway.base_url": `${model.url}/v1`,
    "model_providers.gateway.env_key": APIS.openai.variables.key,
    "model_providers.gateway.wire_api": "responses",
    // familiard provides the sandbox. Codex's own would need nested namespaces.
    sandbox_mode: "danger-full-access",
    approval_policy: "never",
    check_for_update_on_startup: false,
    project_doc_max_bytes: 0,
    web_search: "disabled",
    "analytics.enabled": false,
    "feedback.enabled": false,
    ...Object.fromEntries([
      ...DISABLED_FEATURES.map((name) => [`features.${name}`, false]),
      ...local,
      ...remote,
    ]),
  };
}

function converse(input: Input, { prompt, system, resume, inside }: LaunchContext): Dialogue {
  const textInput = (text: string) => [{ type: "text", text }];
  let threadId: string | undefined;
  let turnId: string | undefined;
  const early: string[] = [];

  const rpc = jsonRpcClient(input, {
    onNotification(method, params): HarnessEvent[] {
      const fields = notification.safeParse(params).data;
      // Each subagent has a thread of its own.
      if (!fields || fields.threadId !== threadId) return [];
      const { turn } = fields;
      if (method !== "turn/completed" || !turn) return eventsOf(method, fields);
      return rpc.end(
        turn.status === "completed" ? undefined : (turn.error?.message ?? `The turn ${turn.status}.`),
      );
    },
  });

  const steer = (text: string) =>
    turnId
      ? rpc.fire("turn/steer", { threadId, expectedTurnId: turnId, input: textInput(text) })
      : void early.push(text);

  const startTurn = (id: string): HarnessEvent[] => {
    threadId = id;
    rpc.request(
      "turn/start",
      { threadId, input: textInput(prompt) },
      z.object({ turn: withId }),
      ({ turn }) => {
        turnId = turn.id;
        early.forEach(steer);
        return [];
      },
    );
    return [{ type: "conversation", id }];
  };

  rpc.request("initialize", { clientInfo: { name: "familiard", version: "1" } }, z.unknown(), () => {
    rpc.notify("initialized");
    const settings = { cwd: inside.workspace, developerInstructions: system.text };
    const [method, params] = resume
      ? ["thread/resume", { ...settings, threadId: resume, excludeTurns: true }]
      : ["thread/start", settings];
    return rpc.request(method, params, z.object({ thread: withId }), ({ thread }) => startTurn(thread.id));
  });
  return { read: rpc.read, steer };
}

function eventsOf(method: string, { item, tokenUsage }: z.output<typeof notification>): HarnessEvent[] {
  if (tokenUsage)
    return [{ type: "usage", input: tokenUsage.last.inputTokens, output: tokenUsage.last.outputTokens }];
  if (method === "item/completed" && item?.type === "agentMessage")
    return [{ type: "text", text: item.text ?? "" }];
  if (method === "item/completed" && item) return item.result?.content ?? item.aggregatedOutput;
  if (method !== "item/started" || !item || !TOOL_ITEMS.includes(item.type)) return [];
  return [{ type: "tool", name: item.command ? "shell" : (item.tool ?? item.type), input: item.command }];
}
