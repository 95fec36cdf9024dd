// The Agent Client Protocol, version 1. As its client, familiard offers an agent no file and no terminal: the agent uses
// its own, in the sandbox.

import { z } from "zod";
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

const VERSION = 1;
const CLIENT = {
  protocolVersion: VERSION,
  clientCapabilities: { fs: { readTextFile: false, writeTextFile: false }, terminal: false },
};

const initialized = z.object({
  protocolVersion: z.literal(VERSION, `expected version ${VERSION}`),
  agentCapabilities: z
    .object({
      loadSession: z.boolean().optional(),
      mcpCapabilities: z.object({ http: z.boolean().optional() }).optional(),
    })
    .optional(),
});

/** A session's settings. The one of the category `thought_level` is its effort. */
const configured = z.object({
  configOptions: z
    .array(
      z.object({
        id: z.string(),
        category: z.string().nullish(),
        options: z.array(z.object({ value: z.string().optional() })).default([]),
      }),
    )
    .catch([]),
});

const sessionUpdate = z.object({
  update: z.discriminatedUnion("sessionUpdate", [
    z.object({
      sessionUpdate: z.literal("agent_message_chunk"),
      content: z.object({ text: z.string() }),
      messageId: z.string().nullish(),
    }),
    z.object({ sessionUpdate: z.literal("tool_call"), title: z.string() }),
    z.object({
      sessionUpdate: z.literal("tool_call_update"),
      status: z.enum(["completed", "failed"]),
      content: z.array(z.object({ content: z.object({ text: z.string().optional() }).optional() })),
    }),
  ]),
});

const permissionRequest = z.object({
  options: z.array(z.object({ optionId: z.string().max(200), kind: z.string() })),
});

/** The driver for any agent that speaks the protocol. What it loads is unknown, so `hidden` is that of every known harness. */
export function acp(hidden: string[]): Driver {
  return {
    program: "",
    installHint: "Correct its command under harnesses.",
    mcp: ["local", "remote"],
    hidden,
    hasUnknownSettings: true,
    keepsState: true,
    start: (context) => ({
      args: [],
      // `npx` and `python -m` look in their working folder first. The session is told its own.
      before: context.isFork ? 'cd "$HOME"' : undefined,
      env: { [`${context.model.api.toUpperCase()}_MODEL`]: context.model.name },
      converse: (input) => converseOverAcp(input, context),
    }),
  };
}

export function converseOverAcp(input: Input, context: LaunchContext): Dialogue {
  const { prompt, resume, inside, model, mcpUrls } = context;
  // Loading a session replays its earlier messages.
  let hasPrompted = false;
  const readUpdate = updateReader();
  const rpc = jsonRpcClient(input, {
    onNotification: (method, params) =>
      method === "session/update" && hasPrompted ? readUpdate(params) : [],
    onRequest: (method, params) => (method === "session/request_permission" ? permit(params) : undefined),
  });

  const sendPrompt = (sessionId: string) => {
    hasPrompted = true;
    const params = { sessionId, prompt: [{ type: "text", text: prompt }] };
    return rpc.request("session/prompt", params, z.object({ stopReason: z.string() }), ({ stopReason }) =>
      rpc.end(stopReason === "end_turn" ? undefined : `The agent stopped: ${stopReason}`),
    );
  };

  // Left alone, OpenCode takes the first level that it lists, which is the lowest.
  const setEffortAndPrompt = (sessionId: string, session: unknown) => {
    const setting = configured
      .safeParse(session)
      .data?.configOptions.find(({ category }) => category === "thought_level");
    const value = [model.effort, "default"].find(
      (level) => level && setting?.options.some((option) => option.value === level),
    );
    if (!setting || !value) return sendPrompt(sessionId);
    return rpc.request(
      "session/set_config_option",
      { sessionId, configId: setting.id, value },
      z.unknown(),
      () => sendPrompt(sessionId),
    );
  };

  rpc.request("initialize", CLIENT, initialized, ({ agentCapabilities: can }) => {
    if (Object.keys(mcpUrls).length > 0 && !can?.mcpCapabilities?.http)
      return rpc.end("The agent cannot use remote MCP servers.");
    const session = { cwd: inside.workspace, mcpServers: mcpServersOf(context) };
    if (resume)
      return rpc.request("session/load", { ...session, sessionId: resume }, z.unknown(), (loaded) =>
        setEffortAndPrompt(resume, loaded),
      );
    return rpc.request(
      "session/new",
      session,
      z.looseObject({ sessionId: z.string().max(200) }),
      ({ sessionId, ...created }) => {
        setEffortAndPrompt(sessionId, created);
        return can?.loadSession ? [{ type: "conversation", id: sessionId }] : [];
      },
    );
  });
  return { read: rpc.read };
}

function mcpServersOf({ mcpServers, mcpUrls }: LaunchContext) {
  return [
    ...mcpEntries(mcpServers).entries.map(([name, { env, ...program }]) => ({
      name,
      ...program,
      env: Object.entries(env).map(([name, value]) => ({ name, value })),
    })),
    ...Object.entries(mcpUrls).map(([name, url]) => ({ type: "http", name, url, headers: [] })),
  ];
}

function updateReader(): (params: unknown) => HarnessEvent[] {
  let messageId: string | null | undefined;
  return (params) => {
    const update = sessionUpdate.safeParse(params).data?.update;
    if (!update) return [];
    if ("title" in update) return [{ type: "tool", name: update.title }];
    if ("status" in update) return toolResult.parse(update.content.flatMap(({ content }) => content ?? []));
    const isNewMessage = update.messageId !== messageId;
    ({ messageId } = update);
    const part: HarnessEvent = { type: "text", text: update.content.text, isPart: true };
    return isNewMessage ? [{ type: "message end" }, part] : [part];
  };
}

/** Nobody is there to ask, and the sandbox is what limits an agent. So whatever it asks to do is allowed. */
function permit(params: unknown): object {
  const options = permissionRequest.safeParse(params).data?.options ?? [];
  const option =
    options.find(({ kind }) => kind === "allow_once") ?? options.find(({ kind }) => kind === "allow_always");
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
}
