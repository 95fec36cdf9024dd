// What is said to a harness while it works. `conformance` has the real programs, and `inbox` the decisions.

import { join } from "node:path";
import { expect, test } from "vitest";
import { using } from "../support/harnesses.ts";
import { ROOT, SHORT_LOCKS, serve, startRedis } from "../support/processes.ts";
import { solveWith } from "../support/runner.ts";
import { LOGIN, metricsAt, said, setStage, startStage, statusOn } from "../support/stage.ts";

const STAND_INS = `${ROOT}test/support/stand-ins`;
const PROGRAM = {
  driver: "claude-code",
  provider: "anthropic",
  command: [process.execPath, `${STAND_INS}/steerable.mjs`],
  mounts: [STAND_INS],
};

/** A model that answers when the test says how. `next()` gives the prompt that waits, and the function to answer it. */
function byHand() {
  const waiting = [];
  const model = ({ prompt }) => new Promise((answer) => waiting.push({ prompt, answer }));
  const next = async () => {
    await expect.poll(() => waiting.length).toBeGreaterThan(0);
    return waiting.shift();
  };
  return { model, next };
}

async function startAndSay(stage, { next }, words) {
  const issue = await stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });
  const first = await next();
  await stage.alice.comment(issue, words);
  await expect.poll(() => said(issue).join()).toContain("Heard alice");
  return { issue, first };
}

test("a message is a source of its run before the harness gets it, and one that comes too late is the next request", async () => {
  const hand = byHand();
  const stage = await startStage({ ...using(PROGRAM), model: hand.model });
  const { issue, first } = await startAndSay(stage, hand, "@cody use tabs");
  expect((await stage.runsOn(issue))[0].sources.at(-1)).toMatchObject({
    what: expect.stringContaining("later message"),
    author: "alice",
  });
  first.answer({ run: "true" });

  const second = await hand.next();
  expect(second.prompt).toContain("use tabs");
  await stage.alice.comment(issue, "@cody and spaces");
  await expect.poll(() => statusOn(issue).match(/Heard alice/g)).toHaveLength(2);
  second.answer({ say: "Tabs." });

  const third = await hand.next();
  expect(third.prompt).toMatch(/^Someone wrote this to you(?![\s\S]*use tabs)[\s\S]*and spaces/);
  third.answer({ say: "Spaces." });
  await stage.settled();
  expect(said(issue)).toEqual([expect.stringContaining("Tabs."), expect.stringContaining("Spaces.")]);
});

test("a message is given again when the worker dies, and is acted on once", async () => {
  const hand = byHand();
  const stage = await setStage({ ...using(PROGRAM), model: hand.model });
  const options = { timings: SHORT_LOCKS, env: { REDIS_URL: (await startRedis(stage.folder)).url } };
  const { child } = await serve(stage, options);
  const { issue, first } = await startAndSay(stage, hand, "@cody use tabs");
  first.answer({ run: "true" });
  await hand.next();
  child.kill("SIGKILL");

  const { url } = await serve(stage, {
    ...options,
    env: { ...options.env, FAMILIARD_DATA_DIR: join(stage.folder, "second") },
  });
  (await hand.next()).answer({ run: "true" });
  const heard = await hand.next();
  expect(heard.prompt.match(/use tabs/g)).toHaveLength(1);
  heard.answer({ say: "Tabs." });
  const busyQueues = async () => (await metricsAt(url)).match(/^familiard_queue_jobs\S+ [1-9]/gm);
  await expect.poll(() => said(issue).join()).toContain("Tabs.");
  await expect.poll(busyQueues).toBeNull();
  expect(statusOn(issue)).toContain("took in what alice wrote");
});

test("a message is not lost with a run that fails after hearing it", async () => {
  const hand = byHand();
  const stage = await startStage({ ...using(PROGRAM), model: hand.model });
  const { first } = await startAndSay(stage, hand, "@cody use tabs");
  first.answer({ run: "true" });
  (await hand.next()).answer({ run: "true" });
  (await hand.next()).answer(new Response("{}", { status: 400 }));
  expect((await hand.next()).prompt).toMatch(/^Someone wrote this to you[\s\S]*use tabs/);
});

test("the model is told to sum up before a limit stops it", async () => {
  const model = ({ prompt }) =>
    prompt.includes("close to one of its limits") ? { say: "So far." } : { run: "true" };
  const config = { policy: { limits: { requests: 20 } } };
  expect(await solveWith({ ...using(PROGRAM, { config }), model })).toMatchObject({
    status: "done",
    text: "So far.",
  });
});

test("a provider that never recovers is named in the status comment, and the work so far can be released", async () => {
  const hand = byHand();
  const stage = await startStage({
    harness: "echo x > x; pause; finish Done",
    model: hand.model,
    timings: { modelRetryMs: 1 },
  });
  const issue = await stage.assigned({ wait: false });
  (await hand.next()).answer(new Response("Overloaded", { status: 529 }));
  await expect
    .poll(() => said(issue).join())
    .toContain("Waiting for the model's provider, which answers HTTP 529");
  (await hand.next()).answer(
    new Response("Overloaded", { status: 529, headers: { "retry-after": "86400" } }),
  );
  await stage.settled();
  expect(statusOn(issue)).toMatch(/HTTP 529: Overloaded[\s\S]*\+x[\s\S]*@cody release/);
});
