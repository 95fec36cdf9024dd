import { z } from "zod";
import { failure } from "../../store/run.ts";
import { parseJson } from "../../text/json.ts";
import { APIS } from "../gateway/apis.ts";
import { crash, type Driver } from "./driver.ts";
import { writePrompt } from "./prompt.ts";

const event = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("item.completed"),
    item: z.object({ type: z.literal("agent_message"), text: z.string() }),
  }),
  z.object({ type: z.literal("turn.completed") }),
  z.object({ type: z.literal("turn.failed"), error: z.object({ message: z.string() }) }),
]);

/** Each of these would load the repository's own configuration, call home, or outlive the run. */
const DISABLED_FEATURES = ["hooks", "plugins", "apps", "daemon_auto_start", "unbounded_connection_retries"];

/** OpenAI's Codex CLI. */
export const codex: Driver = {
  api: "openai",
  installHint: "Install it with npm install -g @openai/codex.",

  start({ brief, inside, model }) {
    const settings = {
      model: model?.name,
      model_provider: "gateway",
      "model_providers.gateway.name": "familiard",
      "model_providers.gateway.base_url": model?.baseUrl,
      "model_providers.gateway.env_key": APIS.openai.variables.key,
      "model_providers.gateway.wire_api": "responses",
      check_for_update_on_startup: false,
      web_search: "disabled",
      "analytics.enabled": false,
      "feedback.enabled": false,
      ...Object.fromEntries(DISABLED_FEATURES.map((name) => [`features.${name}`, false])),
    };

    let answer = "";
    let end: { error?: string } | undefined;
    return {
      args: [
        // Ours is the sandbox. Its own would need namespaces within it.
        ...[
          "exec",
          "--json",
          "--ephemeral",
          "--ignore-rules",
          "--sandbox",
          "danger-full-access",
          "--cd",
          inside.workspace,
        ],
        ...Object.entries(settings).flatMap(([key, value]) => [
          "--config",
          `${key}=${JSON.stringify(value)}`,
        ]),
        "-",
      ],
      stdin: writePrompt(brief, inside),

      onLine(line) {
        const { data } = event.safeParse(parseJson(line));
        if (data?.type === "item.completed") answer = data.item.text;
        if (data?.type === "turn.completed") end = {};
        if (data?.type === "turn.failed") end = { error: data.error.message };
      },

      async conclude(exit) {
        if (end?.error !== undefined) return failure("Codex failed.", end.error);
        if (exit.code !== 0) return crash(exit);
        if (!end) return failure("Codex stopped before the end of its turn.", exit.output);
        return { status: "done", text: answer };
      },
    };
  },
};
