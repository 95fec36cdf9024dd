import { stripVTControlCharacters } from "node:util";
import { setFlagsFromString } from "node:v8";
import MarkdownIt from "markdown-it";
import { beforeAll, describe, expect, test } from "vitest";
import { attachmentsIn } from "../src/brief/attachments.ts";
import { referencesIn } from "../src/brief/references.ts";
import { readMentions } from "../src/dispatch/mentions.ts";
import { saysStop } from "../src/dispatch/stop.ts";
import { JobLog } from "../src/github/job-logs.ts";
import { readMemoryCommand } from "../src/memory/command-syntax.ts";
import { commitText, withoutDirectives } from "../src/publish/render/commit.ts";
import { branchAskedFor } from "../src/run/base.ts";
import { stripHidden } from "../src/text/hidden.ts";
import { withoutMailParts } from "../src/text/mail.ts";
import { fitMarkdown, renderMarkdown } from "../src/text/markdown.ts";
import { createRedactor, createRequestRedactor, createSecretFinder } from "../src/text/redactor.ts";
import { sanitize } from "../src/text/sanitize.ts";
import { AWKWARD_SHAPES, ORDINARY_SHAPES, randomShape } from "./support/markdown-shapes.mjs";
import { withStepLimit } from "./support/steps.ts";

// For a longer search: FUZZ_SEEDS=1000 FUZZ_LENGTH=10000 npx vitest run test/text-fuzz.test.ts --testTimeout 0
const LENGTH = Number(process.env.FUZZ_LENGTH ?? 2000);
const SEEDS = Number(process.env.FUZZ_SEEDS ?? 15);

/** The costliest shape takes about 650 steps a character. A quadratic search takes thousands, even at this length. */
const MAX_STEPS = 1000 * LENGTH;
const MAX_OUTPUT = 20 * LENGTH;

const SITE = new URL("https://github.com");
const redact = createRedactor(["our-own-secret"]);
const findSecrets = createSecretFinder(["our-own-secret"]);
const signature = {
  name: "Cody",
  email: "bot@example.com",
  trailer: "Co-authored-by: alice <alice@example.com>",
};

/** Between them they also call `prose`, `afterQuotes`, `cut`, `sanitizePlain` and the readers of `plain.ts`. */
const READERS = {
  readMentions: (text) => JSON.stringify(readMentions(`@cody ${text}`, [{ id: "cody" }])),
  readMemoryCommand: (text) => JSON.stringify(readMemoryCommand(`@cody forget ${text}`) ?? null),
  stripHidden,
  renderMarkdown,
  sanitize,
  fitMarkdown: (text) => fitMarkdown(text, LENGTH * 0.9, sanitize),
  commitText: (text) =>
    commitText(`${signature.trailer}\n${text}`, { signature, owner: "acme", closes: [1], redact: String }),
  withoutDirectives,
  withoutMailParts: (text) => withoutMailParts(`${text}\n***@***.***`),
  referencesIn: (text) => JSON.stringify(referencesIn(text, { site: SITE, names: ["acme/app"] })),
  attachmentsIn: (text) => JSON.stringify(attachmentsIn(`<img> ${text}`, text, SITE)),
  branchAskedFor: (text) => branchAskedFor(text) ?? "",
  redactRequest: createRequestRedactor(["our-own-secret"]).markdown,
  saysStop: (text) => String(saysStop(text)),
  JobLog(text) {
    const log = new JobLog();
    for (const line of text.split("\n")) log.add(line);
    return log.toString();
  },
  redact,
  findSecrets: (text) => JSON.stringify(findSecrets(Buffer.from(text))),
};

const TEXTS = [
  ...Object.entries({ ...ORDINARY_SHAPES, ...AWKWARD_SHAPES }).map(([name, make]) => [name, make(LENGTH)]),
  ...Array.from({ length: SEEDS }, (_, seed) => [`seed ${seed}`, randomShape(seed, LENGTH)]),
];

// The suite turns V8's optimizing compiler off. Counting steps is several times slower without it.
beforeAll(() => {
  setFlagsFromString("--opt");
  return () => setFlagsFromString("--no-opt");
});

/** Which limit `read` passes on `text`, if any. */
function excessOf(read, text) {
  const { result, isOutOfSteps } = withStepLimit(MAX_STEPS, () => read(text));
  if (isOutOfSteps) return "too many steps";
  return result.length > MAX_OUTPUT ? "too much output" : undefined;
}

test.each(Object.entries(READERS))("%s does work in proportion to its input", (_, read) => {
  const failures = TEXTS.flatMap(([name, text]) => {
    const excess = excessOf(read, text);
    return excess ? [`${name}: ${excess}`] : [];
  });
  expect(failures).toEqual([]);
});

describe("the fuzzer catches", () => {
  const unbounded = (text) => new MarkdownIt().render(text);

  test.each([
    ["a quadratic pattern", "blank lines", (text) => text.replace(/^\s*\d/gm, ""), "too many steps"],
    [
      "an exponential pattern",
      "lines that look like trailers",
      (text) => text.replace(/(?:\w: .*\n?)+!/, ""),
      "too many steps",
    ],
    [
      "a pattern within Node",
      // Node.js 26 has another pattern, which is slow on another shape.
      Number.parseInt(process.versions.node, 10) >= 26
        ? "unfinished terminal links"
        : "overlong opening of a colour code",
      stripVTControlCharacters,
      "too many steps",
    ],
    ["markdown-it's padded tables", "wide tables", unbounded, "too much output"],
    ["markdown-it's repeated addresses", "one long address, used often", unbounded, "too much output"],
  ])("%s", (_, shape, read, excess) => expect(excessOf(read, AWKWARD_SHAPES[shape](LENGTH))).toBe(excess));
});
