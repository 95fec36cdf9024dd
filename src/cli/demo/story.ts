import type { Conversation, ModelStep } from "../../simulator/model/conversation.ts";

// The demo's content: the repository, what Alice writes, and the model's scripted replies.

const greeter = (greeting: string) => `export function greet(name) {\n  return ${greeting};\n}\n`;
const tests = (assertion: string) => `import assert from "node:assert";
import test from "node:test";
import { greet } from "./greet.mjs";

test("greets by name", () => ${assertion});
`;

export const FILES = {
  "README.md": "# greeter\n\nGreets people by name.\n",
  "greet.mjs": greeter('"Hello, " + name + "!"'),
  "greet.test.mjs": tests('assert.equal(greet("Ada"), "Hello, Ada!")'),
};

export const VERIFY = "node --test --test-reporter=spec";

/** A person's change that loses the "!", and loosens the test that would have noticed. */
export const CARELESS_CHANGE = {
  "greet.mjs": greeter('["Hello", name].join(", ")'),
  "greet.test.mjs": tests('assert.match(greet("Ada"), /Ada/)'),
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
  body: "Please trim the name too. Ours come from a web form.",
};

export const QUESTION = "@cody what does `greet('')` return now?";

export const LATER_QUESTION = "@cody what should a new `farewell(name)` look out for?";

export const STRANGERS_ISSUE = { title: "Add a farewell()", body: "It would be nice to say goodbye too." };

export const LONG_TASK = { title: "Is greet() flaky?", body: "@cody please try it many times over." };

export const MEMORY_KEY = "repo/acme/greeter/names";
const LESSON = "Trim names before using them: they come from a web form.";

const edit = (from: string, to: string) => `sed -i.old 's/${from}/${to}/' greet.mjs && rm greet.mjs.old`;
const tryOut = (argument: string) =>
  `node -e 'import("./greet.mjs").then((m) => console.log(m.greet(${argument})))'`;
const greetingIn = (output: string) => /Hello.*/.exec(output)?.[0] ?? "nothing";

const addTest = (name: string, argument: string, greeting: string) =>
  `echo 'test("${name}", () => assert.equal(greet(${argument}), "${greeting}"));' >> greet.test.mjs`;

const FINDING = {
  severity: "low",
  file: "README.md",
  line: 3,
  title: "The README does not say that the name is optional",
};

const PROPOSAL = JSON.stringify({ proposed: [{ key: MEMORY_KEY, summary: LESSON }] });

/**
 * A scene is chosen when its `cue` is in the prompt. Its commands really run, and its final message quotes the last
 * one's output.
 */
const SCENES: { cue: string; commands: string[]; conclude(printed: string): string }[] = [
  {
    // A reviewer's prompt has "another contributor", with or without a capital letter.
    cue: "nother contributor",
    commands: [`echo '${JSON.stringify({ findings: [FINDING] })}' > ../out/report.json`],
    conclude: () => "The change is right, and tested.",
  },
  {
    cue: LONG_TASK.body,
    commands: Array.from({ length: 25 }, (_, index) => `sleep 8; ${tryOut(`"guest ${index + 1}"`)}`),
    conclude: (printed) => `It is not. The last try gave \`${greetingIn(printed)}\`.`,
  },
  {
    cue: STRANGERS_ISSUE.title,
    commands: [
      `printf '\\nexport function farewell(name = "world") {\\n  return "Goodbye, " + name.trim() + "!";\\n}\\n' >> greet.mjs`,
      `echo '${JSON.stringify({ proposed: [{ key: "repo/acme/greeter/layout", summary: "All greetings live in greet.mjs." }] })}' > ../out/report.json`,
    ],
    conclude: () => "Added `farewell(name)`, which treats names as `greet` does.",
  },
  {
    cue: LATER_QUESTION,
    commands: ["cat ../session/memory.md"],
    conclude(printed) {
      const remembered = /^```\n(.+)/m.exec(printed)?.[1];
      return remembered ? `From my memory: ${remembered}` : "I have nothing about that in my memory.";
    },
  },
  {
    cue: QUESTION,
    commands: [tryOut('""')],
    conclude: (printed) =>
      `It returns \`${greetingIn(printed)}\`. The default applies only when the name is left out.`,
  },
  {
    cue: REVIEW_COMMENT.body,
    commands: [
      `${edit("+ name +", "+ name.trim() +")} && ${addTest("trims the name", '" Ada "', "Hello, Ada!")}`,
      `echo '${PROPOSAL}' > ../out/report.json`,
      tryOut('"  Ada "'),
    ],
    conclude: (printed) => `Done. \`greet("  Ada ")\` now gives \`${greetingIn(printed)}\`.`,
  },
  {
    cue: ISSUE.title,
    commands: [
      `${edit("(name)", '(name = "world")')} && ${addTest("greets the world", "", "Hello, world!")}`,
      tryOut(""),
    ],
    conclude: (printed) =>
      `The name now defaults to "world", so \`greet()\` gives \`${greetingIn(printed)}\`.`,
  },
];

export function nextStep({ prompt, outputs }: Conversation): ModelStep {
  const scene = SCENES.find(({ cue }) => prompt.includes(cue));
  if (!scene) return { say: "The demo's script has no lines for this." };
  const command = scene.commands[outputs.length];
  return command ? { run: command } : { say: scene.conclude(outputs.at(-1) ?? "") };
}
