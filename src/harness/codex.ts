import { z } from "zod";
import { APIS } from "../gateway/apis.ts";
import { type Driver, mcpEntries } from "./driver.ts";
import { eventReader, on, tokenUsage } from "./events.ts";

/** Each of these would load the repository's own configuration, contact OpenAI, or outlive the run. */
const DISABLED_FEATURES = [
  "hooks",
  "plugins",
  "apps",
  "memories",
  "daemon_auto_start",
  "unbounded_connection_retries",
];

const message = z.object({ type: z.literal("agent_message"), text: z.string() });
const action = z.object({
  type: z.enum(["command_execution", "file_change", "mcp_tool_call"]),
  command: z.string().optional(),
});

const read = eventReader(
  on("item.completed", { item: message }, ({ item }) => ({ type: "text", text: item.text })),
  on("item.started", { item: action }, ({ item }) => ({
    type: "tool",
    name: item.command ? "shell" : item.type,
    input: item.command,
  })),
  on("turn.completed", { usage: tokenUsage }, ({ usage }) => [...usage, { type: "end" }]),
  on("turn.failed", { error: z.object({ message: z.string() }) }, ({ error }) => ({
    type: "end",
    error: error.message,
  })),
);

/** OpenAI's Codex CLI. */
export const codex: Driver = {
  program: "codex",
  testedWith: "0.177",
  installHint: "Install it with npm install -g @openai/codex.",
  apis: ["openai"],
  takesMcpServers: true,
  hidden: [".codex", ".agents"],

  start({ prompt, inside, model, mcpServers }) {
    const servers = mcpEntries(mcpServers).entries.flatMap(
      ([name, { command, args, env }]): [string, unknown][] => [
        [`mcp_servers.${name}.command`, command],
        [`mcp_servers.${name}.args`, args],
        ...Object.entries(env).map(([key, value]): [string, unknown] => [
          `mcp_servers.${name}.env.${key}`,
          value,
        ]),
      ],
    );
    const settings = {
      model: model.name,
      model_provider: "gateway",
      "model_providers.gateway.name": "familiard",
      "model_providers.gateway.base_url": `${model.url}/v1`,
      "model_providers.gateway.env_key": APIS.openai.variables.key,
      "model_providers.gateway.wire_api": "responses",
      check_for_update_on_startup: false,
      project_doc_max_bytes: 0,
      web_search: "disabled",
      "analytics.enabled": false,
      "feedback.enabled": false,
      ...Object.fromEntries([...DISABLED_FEATURES.map((name) => [`features.${name}`, false]), ...servers]),
    };
    return {
      args: [
        // familiard provides the sandbox. Codex's own would need nested namespaces.
        ..."exec --json --ephemeral --ignore-rules --sandbox danger-full-access".split(" "),
        ...["--cd", inside.workspace],
        ...Object.entries(settings).flatMap(([key, value]) => [
          "--config",
          `${key}=${JSON.stringify(value)}`,
        ]),
        "-",
      ],
      env: { CODEX_HOME: inside.state },
      stdin: prompt,
      read,
    };
  },
};
