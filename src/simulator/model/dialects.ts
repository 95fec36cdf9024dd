import type { Move } from "./conversation.ts";

/** `shell` is the name of the harness's own tool for commands. */
type Reply = { move: Move; id: string; shell: string; input: number; output: number };

/** How one model API carries a reply: as a JSON body, or as a list of streamed events. */
type Dialect = (reply: Reply) => { body: object; events: (Record<string, unknown> | string)[] };

const argumentsOf = (command: string, shell: string) =>
  shell === "exec_command" ? { cmd: command, login: false } : { command };

const messages: Dialect = ({ move, id, shell, input, output }) => {
  const [block, empty, delta] =
    "run" in move
      ? [
          { type: "tool_use", id, name: shell, input: argumentsOf(move.run, shell) },
          { input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(argumentsOf(move.run, shell)) },
        ]
      : [{ type: "text", text: move.say }, { text: "" }, { type: "text_delta", text: move.say }];
  const stop_reason = "run" in move ? "tool_use" : "end_turn";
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

const chatCompletions: Dialect = ({ move, id, shell, input, output }) => {
  const call = (command: string) => ({
    index: 0,
    id,
    type: "function",
    function: { name: shell, arguments: JSON.stringify(argumentsOf(command, shell)) },
  });
  const message = {
    role: "assistant",
    ...("run" in move ? { content: null, tool_calls: [call(move.run)] } : { content: move.say }),
  };
  const finish_reason = "run" in move ? "tool_calls" : "stop";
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

const responses: Dialect = ({ move, id, shell, input, output }) => {
  const item =
    "run" in move
      ? {
          type: "function_call",
          call_id: id,
          name: shell,
          arguments: JSON.stringify(argumentsOf(move.run, shell)),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: move.say }] };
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

export const DIALECTS = new Map([
  ["/v1/messages", messages],
  ["/v1/chat/completions", chatCompletions],
  ["/v1/responses", responses],
]);
