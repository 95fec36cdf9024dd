import { PLACEHOLDER_KEY } from "../gateway/apis.ts";
import { converseOverAcp } from "./acp.ts";
import type { Driver, LaunchContext } from "./driver.ts";

/** Each of these would load the repository's own configuration, or download something. */
const DISABLED =
  "PROJECT_CONFIG CLAUDE_CODE EXTERNAL_SKILLS DEFAULT_PLUGINS MODELS_FETCH LSP_DOWNLOAD AUTOUPDATE".split(
    " ",
  );

/** The providers for which OpenCode has a client and a list of models built in. */
const BUILT_IN_PROVIDERS = ["anthropic", "openai", "openrouter"];

/** At each start it would download a package that only plugins need, unless that seems to be installed. */
const SKIP_PLUGIN_KIT = `mkdir -p ~/.config/opencode/node_modules &&
  echo '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}' >~/.config/opencode/package-lock.json`;

const MAX_OUTPUT_TOKENS = 32_000;
const THINKING_TOKENS = { low: 4000, medium: 16_000, high: 31_000 };

/** OpenCode, over the Agent Client Protocol. */
export const opencode: Driver = {
  program: "opencode",
  testedWith: "1.19",
  installHint: "Install it with npm install -g --allow-scripts=opencode-ai opencode-ai.",
  apis: ["anthropic", "openai"],
  mcp: ["local", "remote"],
  takesModelSettings: true,
  hasSystemPrompt: true,
  keepsState: true,
  hidden: [".opencode", "opencode.json", "opencode.jsonc", ".claude", ".agents"],

  start: (context) => ({
    args: ["acp"],
    before: SKIP_PLUGIN_KIT,
    env: {
      ...Object.fromEntries(DISABLED.map((name) => [`OPENCODE_DISABLE_${name}`, "true"])),
      OPENCODE_CONFIG_CONTENT: JSON.stringify(settingsOf(context)),
    },
    converse: (input) => converseOverAcp(input, context),
  }),
};

function settingsOf({ model, system, isFork }: LaunchContext) {
  const isBuiltIn = model.vendor !== undefined && BUILT_IN_PROVIDERS.includes(model.vendor);
  const provider = (isBuiltIn && model.vendor) || "gateway";
  const { contextWindow: context, effort } = model;
  const output = Math.min(MAX_OUTPUT_TOKENS, Math.floor((context ?? Number.POSITIVE_INFINITY) / 4));
  const reasoning =
    model.api === "anthropic"
      ? effort && {
          thinking: { type: "enabled", budgetTokens: Math.min(THINKING_TOKENS[effort], output - 1) },
        }
      : { reasoningEffort: effort };
  return {
    model: `${provider}/${model.name}`,
    enabled_providers: [provider],
    provider: {
      [provider]: {
        ...(!isBuiltIn && {
          npm: model.api === "anthropic" ? "@ai-sdk/anthropic" : "@ai-sdk/openai-compatible",
        }),
        options: { baseURL: `${model.url}/v1`, apiKey: PLACEHOLDER_KEY },
        models: {
          [model.name]: { options: { ...reasoning }, ...(context && { limit: { context, output } }) },
        },
      },
    },
    instructions: [system.path],
    permission: { "*": "allow", webfetch: "deny", websearch: "deny", question: "deny" },
    // It would spend a request on naming the session, and keep copies of the checkout for undoing.
    agent: { title: { disable: true } },
    snapshot: false,
    share: "disabled",
    // Formatters and language servers load a project's plugins and configuration as code.
    ...(isFork && { formatter: false, lsp: false }),
  };
}
