import { z } from "zod";
import { PLACEHOLDER_KEY } from "../gateway/apis.ts";
import type { Dialogue, Driver, HarnessEvent, Input, LaunchContext } from "./driver.ts";
import { contentBlocks, eventReader, on, toolResult } from "./events.ts";

const message = z.object({
  role: z.literal("assistant"),
  content: contentBlocks,
  usage: z.object({ input: z.number(), output: z.number() }),
  stopReason: z.string(),
  errorMessage: z.string().optional(),
});

/**
 * The providers whose models pi knows. It keeps that knowledge when only their address is replaced. It takes a model that it
 * does not know to be like the one named here: first for version 1.11, and then for 0.74, which is the last for Node.js 20.
 */
const DEFAULT_MODELS: Record<string, string[]> = {
  anthropic: ["claude-opus-5-5", "claude-opus-4-7"],
  openai: ["gpt-6.2-sol", "gpt-5.4"],
  openrouter: ["moonshotai/kimi-k2.7-code", "moonshotai/kimi-k2.6"],
};

/** pi's own figures, which are too large for a small context window. */
const RESERVED_TOKENS = 16_384;
const RECENT_TOKENS = 20_000;

const POLL_MS = 100;

/** The pi coding agent. */
export const pi: Driver = {
  program: "pi",
  testedWith: "1.11",
  installHint: "Install it with npm install -g @earendil-works/pi-coding-agent.",
  apis: ["anthropic", "openai"],
  takesModelSettings: true,
  hasSystemPrompt: true,
  hidden: [".pi", ".agents"],

  async start({ prompt, system, resume, inside, model, write }) {
    const provider = model.vendor && model.vendor in DEFAULT_MODELS ? model.vendor : "gateway";
    const fallbackModels = DEFAULT_MODELS[provider];
    const withinWindow = (tokens: number) =>
      Math.min(tokens, Math.floor((model.contextWindow ?? Number.POSITIVE_INFINITY) / 4));
    const limits = model.contextWindow && { contextWindow: model.contextWindow };
    const described =
      fallbackModels === undefined
        ? unknownModel(model, withinWindow(RESERVED_TOKENS))
        : {
            modelOverrides: Object.fromEntries(
              [model.name, ...fallbackModels].map((name) => [name, { ...limits }]),
            ),
          };
    const baseUrl = model.api === "anthropic" ? model.url : `${model.url}/v1`;
    await write("models.json", { providers: { [provider]: { baseUrl, ...described } } });
    await write("settings.json", {
      compaction: {
        reserveTokens: withinWindow(RESERVED_TOKENS),
        keepRecentTokens: withinWindow(RECENT_TOKENS),
      },
    });

    const conversation = resume ?? crypto.randomUUID();
    return {
      args: [
        ..."--mode rpc --offline".split(" "),
        ..."--no-extensions --no-prompt-templates --no-themes --no-skills --no-context-files".split(" "),
        ...["--provider", provider, "--model", model.name, "--api-key", PLACEHOLDER_KEY],
        ...(model.effort ? ["--thinking", model.effort] : []),
        ...["--append-system-prompt", system.path],
        // Its state folder is written anew for each turn.
        ...["--session", `${inside.home}/.pi-${conversation}.jsonl`],
      ],
      env: { PI_CODING_AGENT_DIR: inside.state, PI_TELEMETRY: "0" },
      converse: (input) => converse(input, prompt, conversation),
    };
  },
};

/** Describes a model of another provider, such as a local server. */
function unknownModel({ name, api, effort, contextWindow }: LaunchContext["model"], maxTokens: number) {
  return {
    api: api === "anthropic" ? "anthropic-messages" : "openai-completions",
    apiKey: PLACEHOLDER_KEY,
    // Such servers often reject the `developer` role, which pi would use for a model that reasons.
    compat: { supportsDeveloperRole: false },
    models: [{ id: name, reasoning: effort !== undefined, contextWindow, maxTokens }],
  };
}

/** No event says that pi is done, since it may go on after a retry or a compaction. So it is asked until it is idle. */
function converse(input: Input, prompt: string, conversation: string): Dialogue {
  let willStart = true;
  let hasFinished = false;
  const expectStart = (isExpected: boolean): HarnessEvent[] => {
    willStart = isExpected;
    return [];
  };
  const askLater = (): HarnessEvent[] => {
    setTimeout(() => input.send({ type: "get_state" }), POLL_MS).unref();
    return [];
  };
  const finish = (...events: HarnessEvent[]) => {
    input.finish();
    return events;
  };
  const state = z.object({ isStreaming: z.boolean(), isCompacting: z.boolean() });

  input.send({ type: "prompt", message: prompt });
  return {
    steer: (text) => input.send({ type: "steer", message: text }),
    read: eventReader(
      on("message_end", { message }, (line) => {
        hasFinished = line.message.stopReason === "stop";
        return eventsOf(line.message);
      }),
      on("tool_execution_end", { result: z.object({ content: toolResult }) }, ({ result }) => result.content),
      on("agent_start", {}, () => [...expectStart(false), { type: "conversation", id: conversation }]),
      on("auto_retry_start", {}, () => expectStart(true)),
      // It also says that it will retry when its last answer overflowed the window, and then has nothing to go on with.
      on("compaction_end", { willRetry: z.boolean() }, ({ willRetry }) =>
        expectStart(willRetry && !hasFinished),
      ),
      on("response", { command: z.literal("prompt"), error: z.string().optional() }, ({ error }) =>
        error === undefined ? askLater() : finish({ type: "end", error }),
      ),
      on("response", { command: z.literal("get_state"), data: state }, ({ data }) =>
        willStart || data.isStreaming || data.isCompacting ? askLater() : finish(),
      ),
    ),
  };
}

/** pi exits with 0 even after an error, so the result is read from its last message. */
function eventsOf({ content, usage, stopReason, errorMessage }: z.output<typeof message>): HarnessEvent[] {
  const error = stopReason === "stop" ? undefined : (errorMessage ?? `The model stopped: ${stopReason}`);
  const events: HarnessEvent[] = [...content, { type: "usage", ...usage }];
  return stopReason === "toolUse" ? events : [...events, { type: "end", error }];
}
