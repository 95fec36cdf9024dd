// Encodes a scripted step as a response of each model API.

import type { ModelStep } from "./conversation.ts";

/** `shell` is the name of the harness's tool for commands. `input` and `output` are token counts. */
type Reply = { step: ModelStep; id: string; shell: string; input: number; output: number };

/** Encodes a reply for one API, both as a JSON body and as a list of streamed events. */
type Encoder = (reply: Reply) => { body: object; events: (Record<string, unknown> | string)[] };

const argumentsOf = (command: string, shell: string) =>
  shell === "exec_command" ? { cmd: command, login: false } : { command };

const messages: Encoder = ({ step, id, shell, input, output }) => {
  const [block, empty, delta] =
    "run" in step
      ? [
          { type: "tool_use", id, name: shell, input: argumentsOf(step.run, shell) },
          { input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(argumentsOf(step.run, shell)) },
        ]
      : [{ type: "text", text: step.say }, { text: "" }, { type: "text_delta", text: step.say }];
  const stop_reason = "run" in step ? "tool_use" : "end_turn";
  const usage = { input_tokens: input, output_tokens: output };
  const body = {
    id,
    type: "message",
    role: "assistant",
    model: "scripted",
    content: [block],
    stop_reason,
    usage,
  };
  const events = [
    {
      type: "message_start",
      message: { ...body, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: "content_block_start", index: 0, content_block: { ...block, ...empty } },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: output } },
    { type: "message_stop" },
  ];
  return { body, events };
};

const chatCompletions: Encoder = ({ step, id, shell, input, output }) => {
  const call = (command: string) => ({
    index: 0,
    id,
    type: "function",
    function: { name: shell, arguments: JSON.stringify(argumentsOf(command, shell)) },
  });
  const message = {
    role: "assistant",
    ...("run" in step ? { content: null, tool_calls: [call(step.run)] } : { content: step.say }),
  };
  const finish_reason = "run" in step ? "tool_calls" : "stop";
  const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
  const chunk = { id, object: "chat.completion.chunk" };
  const events = [
    { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }] },
    { ...chunk, choices: [], usage },
    "[DONE]",
  ];
  return {
    body: { id, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
    events,
  };
};

const responses: Encoder = ({ step, id, shell, input, output }) => {
  const item =
    "run" in step
      ? {
          type: "function_call",
          call_id: id,
          name: shell,
          arguments: JSON.stringify(argumentsOf(step.run, shell)),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: step.say }] };
  const body = {
    id,
    output: [item],
    usage: { input_tokens: input, output_tokens: output, total_tokens: input + output },
  };
  const events = [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: body },
  ];
  return { body, events };
};

export const ENCODERS = new Map([
  ["/v1/messages", messages],
  ["/v1/chat/completions", chatCompletions],
  ["/v1/responses", responses],
]);
