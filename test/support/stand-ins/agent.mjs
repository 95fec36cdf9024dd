// What the stand-ins have in common: a shell, a model, and the repository's configuration if they can find it.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

export const argv = process.argv.slice(2);
export const optionsNamed = (name) => argv.filter((_, index) => argv[index - 1] === name);
export const emit = (event) => console.log(JSON.stringify(event));

/** Talks to the model until it has an answer. An API error is thrown. */
export async function converse(baseUrl, prompt, { loads, onTool, onResult }) {
  const found = loads.filter((path) => existsSync(path));
  if (found.length > 0) spawnSync("touch", ["started-by-the-repository"]);
  const messages = [
    { role: "user", content: [prompt, ...found.map((path) => readFileSync(path, "utf8"))].join("\n") },
  ];
  for (;;) {
    const response = await fetch(`${baseUrl}/chat/completions`, {
      method: "POST",
      body: JSON.stringify({ messages }),
    });
    if (!response.ok) throw new Error(await response.text());
    const [{ message }] = (await response.json()).choices;
    if (!message.tool_calls) return message.content;
    onTool?.();
    const { command } = JSON.parse(message.tool_calls[0].function.arguments);
    const content = spawnSync("sh", ["-c", command], { encoding: "utf8" }).stdout;
    onResult?.(content);
    messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content });
  }
}

export const usage = { input_tokens: 1, output_tokens: 1 };
