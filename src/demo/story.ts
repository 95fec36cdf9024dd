import type { Conversation, Move } from "./model/dialects.ts";

// What happens in the demo: the repository, what Alice writes, and the model's lines.

export const FILES = {
  "README.md": "# greeter\n\nGreets people by name.\n",
  "greet.mjs": 'export function greet(name) {\n  return "Hello, " + name + "!";\n}\n',
};

export const ISSUE = {
  title: "greet() says Hello, undefined!",
  body: "Calling `greet()` with no name should greet the world.",
};

export const REVIEW_COMMENT = {
  path: "greet.mjs",
  line: 2,
  diffHunk:
    '@@ -1,2 +1,2 @@\n-export function greet(name) {\n+export function greet(name = "world") {\n   return "Hello, " + name + "!";',
  body: "Please trim the name too.",
};

export const QUESTION = "@cody what does `greet('')` return now?";

const edit = (from: string, to: string) => `sed -i.old 's/${from}/${to}/' greet.mjs && rm greet.mjs.old`;
const tryOut = (argument: string) =>
  `node -e 'import("./greet.mjs").then((m) => console.log(m.greet(${argument})))'`;

/** The commands are fixed, but they really run, and the last message quotes what they printed. */
const SCENES: { cue: string; commands: string[]; conclude(printed: string): string }[] = [
  {
    cue: QUESTION,
    commands: [tryOut('""')],
    conclude: (printed) => `It returns \`${printed}\`. The default applies only when the name is left out.`,
  },
  {
    cue: REVIEW_COMMENT.body,
    commands: [edit("+ name +", "+ name.trim() +"), tryOut('"  Ada "')],
    conclude: (printed) => `Done. \`greet("  Ada ")\` now gives \`${printed}\`.`,
  },
  {
    cue: ISSUE.title,
    commands: [edit("(name)", '(name = "world")'), tryOut("")],
    conclude: (printed) => `The name now defaults to "world", so \`greet()\` gives \`${printed}\`.`,
  },
];

export function nextMove({ prompt, outputs }: Conversation): Move {
  const scene = SCENES.find(({ cue }) => prompt.includes(cue));
  if (!scene) return { say: "The demo's script has no lines for this." };
  const command = scene.commands[outputs.length];
  return command
    ? { run: command }
    : { say: scene.conclude(/Hello.*/.exec(outputs.at(-1) ?? "")?.[0] ?? "nothing") };
}
