// What 65 KB of awkward Markdown costs, against 65 KB of plain text. First each reader alone, which finds the worst
// shapes. Then, for those, the server's processor time to refuse a stranger, and to run for a maintainer on that thread.

import { readdir, readFile } from "node:fs/promises";
import { readMentions } from "../dist/dispatch/mentions.js";
import { commitText } from "../dist/publish/render/commit.js";
import { stripHidden } from "../dist/text/hidden.js";
import { fitMarkdown, renderMarkdown } from "../dist/text/markdown.js";
import { createRedactor } from "../dist/text/redactor.js";
import { sanitize } from "../dist/text/sanitize.js";
import { AWKWARD_SHAPES, ORDINARY_SHAPES, plainText, randomShape } from "../test/support/markdown-shapes.mjs";
import { LOGIN, median, reportTarget, until, withRig } from "./rig.mjs";

const LENGTH = 65_000;
const MAX_RATIO = 3;
const SAMPLES = 5;
const SEEDS = 20;
/** Every shape is timed once, and this many of the slowest are timed properly. */
const FINALISTS = 4;

const PLAIN = { name: "plain text", text: plainText(LENGTH) };
const SHAPES = [
  ...Object.entries({ ...ORDINARY_SHAPES, ...AWKWARD_SHAPES }).map(([name, make]) => [name, make(LENGTH)]),
  ...Array.from({ length: SEEDS }, (_, seed) => [`seed ${seed}`, randomShape(seed, LENGTH)]),
].map(([name, text]) => ({ name, text }));

const redact = createRedactor(["a-secret-of-our-own"]);
const signature = {
  name: "Cody",
  email: "bot@example.com",
  trailer: "Co-authored-by: alice <alice@example.com>",
};
const COMMENT_READERS = {
  readMentions: (text) => readMentions(`@cody ${text}`, [{ id: "cody" }]),
  stripHidden,
  redact,
};
const HARNESS_READERS = {
  fitMarkdown: (text) => fitMarkdown(text, 64_000, sanitize),
  renderMarkdown,
  commitText: (text) =>
    commitText(`${signature.trailer}\n${text}`, { signature, owner: "acme", issue: 1, redact }),
};

const slowestFirst = (costs) => costs.toSorted((a, b) => b.ms - a.ms);

/** Prints the worst of `shapes` against plain text, and returns their ratio. They take turns, to meet the same noise. */
async function compare(title, shapes, costOf) {
  const samples = new Map([PLAIN, ...shapes].map((shape) => [shape, []]));
  for (let round = 0; round < SAMPLES; round += 1)
    for (const [shape, costs] of samples) costs.push(await costOf(shape));
  const [plain, ...others] = Array.from(samples, ([{ name }, costs]) => ({ name, ms: median(costs) }));
  const [worst] = slowestFirst(others);
  const ratio = worst.ms / plain.ms;
  console.log(
    `${title}: plain text ${plain.ms.toFixed(1)} ms, worst ${worst.ms.toFixed(1)} ms (${worst.name}), ratio ${ratio.toFixed(2)}.`,
  );
  return ratio;
}

/** Returns the shapes that cost `read` most. */
async function measureReader(name, read) {
  const costOf = ({ text }) => {
    const before = process.cpuUsage();
    read(text);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  };
  const survey = slowestFirst(SHAPES.map((shape) => ({ shape, ms: costOf(shape) })));
  const finalists = survey.slice(0, FINALISTS).map(({ shape }) => shape);
  await compare(`${name} alone`, finalists, costOf);
  return finalists;
}

/** Of all its threads, so garbage collection counts. Its children, git and the harness, do not. */
async function processorMs({ pid }) {
  const threads = await readdir(`/proc/${pid}/task`);
  const stats = await Promise.all(
    threads.map((thread) => readFile(`/proc/${pid}/task/${thread}/schedstat`, "utf8").catch(() => "0")),
  );
  return stats.reduce((sum, stat) => sum + Number.parseInt(stat, 10) / 1e6, 0);
}

const worstComments = new Set();
for (const [name, read] of Object.entries(COMMENT_READERS))
  for (const shape of await measureReader(name, read)) worstComments.add(shape);
for (const [name, read] of Object.entries(HARNESS_READERS)) await measureReader(name, read);

await withRig({}, async ({ github, serve, addRepository, isIdle }) => {
  const server = await serve();
  const { repo, alice } = await addRepository("app");

  async function serverCostOf(act) {
    await until(isIdle);
    const before = await processorMs(server);
    await act();
    await until(isIdle);
    return (await processorMs(server)) - before;
  }

  /** Each issue has a stranger of its own, so that nothing about them is cached. */
  const commentAsStranger = (issue, { text }) =>
    github.person(repo, `stranger-${issue.number}`).comment(issue, `@${LOGIN} fix this\n\n${text}`);

  async function refusalCost(shape) {
    const issue = await alice.openIssue({ title: "Bug" });
    return serverCostOf(() => commentAsStranger(issue, shape));
  }

  async function runCost(shape) {
    const issue = await alice.openIssue({ title: "Bug" });
    await commentAsStranger(issue, shape);
    return serverCostOf(async () => {
      await alice.comment(issue, `@${LOGIN} fix this`);
      // The run has read a stranger's text, so the gate holds its work.
      await until(() => issue.comments.at(-1).body.includes("is held"));
    });
  }

  for (let warmUp = 0; warmUp < 5; warmUp += 1) await runCost(PLAIN);
  const refusal = await compare("The server, refusing a stranger", worstComments, refusalCost);
  reportTarget(`a stranger's comment costs at most ${MAX_RATIO} times plain text`, refusal <= MAX_RATIO);
  const run = await compare("The server, in a run that reads the comment", worstComments, runCost);
  reportTarget(`a run that reads it costs at most ${MAX_RATIO} times as much`, run <= MAX_RATIO);
});
