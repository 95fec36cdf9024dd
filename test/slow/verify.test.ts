import { randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { startDashboard } from "../support/dashboard.ts";
import { processesWith } from "../support/processes.ts";
import { solveWith, startRunner } from "../support/runner.ts";
import { said, startStage, statusOn } from "../support/stage.ts";

const withPolicy = (policy, options) => startStage({ ...options, config: { policy } });

test("what setup makes is there for the harness and verify, but is not the run's work", async () => {
  const stage = await withPolicy(
    {
      setup: [
        "mkdir -p deps many; touch many/{1..300}; echo lib > deps/lib; echo noise >> README.md; test ! -e ../session/brief.json",
      ],
      verify: ["test -f deps/lib && git rev-parse HEAD"],
      draft: false,
    },
    {
      harness: `cp deps/lib deps/used; touch many/more; git add -A; git commit -qm All; report '{"title":"Use the library"}'; finish Done`,
    },
  );
  const issue = await stage.assigned();

  const [{ title, body, pull }] = stage.pulls();
  expect(await stage.git("diff", "--name-only", "main", pull.head)).toBe("deps/used");
  expect((await stage.runsOn(issue))[0].outcome.verification.results[0].output).toBe(
    await stage.git("rev-parse", pull.head),
  );
  expect([title, pull.draft, pull.reviewers]).toEqual(["Use the library", false, ["alice"]]);
  expect(body).toMatch(
    /\*\*Verified\*\*: `test -f deps[\s\S]*requested by alice · contract · openai\/scripted · \d+ s/,
  );
  expect(await stage.git("log", "-1", "--format=%(trailers)", pull.head)).toMatch(
    /^Co-authored-by: alice <\d+\+alice@users\.noreply/,
  );
});

test("work that still fails after two rounds of repair is a draft that says so, whatever the harness claims", async () => {
  const stage = await withPolicy(
    { verify: ["echo 'expected 2'; false", "true"], draft: false },
    { harness: "context | grep -c 'expected 2' >> rounds || true; finish 'All tests pass!'" },
  );
  await stage.assigned();
  const [{ body, pull }] = stage.pulls();
  expect(await stage.git("show", `${pull.head}:rounds`)).toBe("0\n2\n2");
  expect(pull.draft).toBe(true);
  expect(body).toMatch(
    /Verification failed\*\* after 2 rounds[\s\S]*```\nexpected 2[\s\S]*❌.*exit 1\n- ✅ `true`/,
  );
});

test.each([
  ["fails", "echo 'no such package'; exit 3", "1m", /`setup` failed.*exit 3[\s\S]*no such package/],
  ["hangs", "sleep 600", "3s", /`setup` failed.*stopped at the time limit/],
])("a setup that %s starts no harness", async (_, command, timeout, cause) => {
  const { told, hasWork } = await solveWith({
    config: { policy: { setup: [command], limits: { timeout } } },
  });
  expect(told).toMatch(cause);
  expect(hasWork).toBe(false);
});

test("`verify` takes none of the harness's time, and the harness none of its", async () => {
  const verify = ["test -e second || { sleep 11; false; }"];
  const outcome = await solveWith({
    harness: "if [ -e first ]; then touch second; else touch first; fi; finish Done",
    config: { policy: { verify, limits: { timeout: "10s" } } },
  });
  expect(outcome).toMatchObject({ status: "done", repairs: 1, verification: { kind: "passed" } });
});

test("a `verify` that runs out of time is no failure, and starts no repair", async () => {
  const { told, repairs } = await solveWith({
    config: { policy: { verify: ["sleep 600"], limits: { verify_timeout: "4s" } } },
  });
  expect(told).toMatch(/Not verified\. `sleep 600` did not end within 4s/);
  expect(told).not.toMatch(/failed/i);
  expect(repairs).toBeUndefined();
});

test("a job that starts again from any of its checkpoints takes only the steps that were left", async () => {
  const runner = await startRunner({
    harness: "if [ -e first ]; then touch second.test.sh; else touch first; fi; finish Done",
    config: { policy: { verify: ["test -e second.test.sh"] } },
  });
  const { verification, proof } = await runner.solve();
  const checkpoints = [...runner.checkpoints];
  const stages = checkpoints.map(({ stage }) => stage);
  expect(stages).toEqual(["changed", "verified", "changed", "verified", "finished"]);
  for (const [index, saved] of checkpoints.entries()) {
    expect(await runner.solve({ saved })).toMatchObject({ verification, proof, repairs: 1 });
    expect(runner.checkpoints.map(({ stage }) => stage)).toEqual(stages.slice(index + 1));
  }
});

test("an answer from GitHub in an unexpected shape is a sentence on the thread, with the detail in the log", async () => {
  const stage = await startStage({ harness: "finish Done" });
  stage.github.interceptors.push(({ path }, proceed) =>
    path.includes("/rules/branches/") ? Response.json([{ type: 5 }]) : proceed(),
  );
  const status = statusOn(await stage.assigned());
  expect(status).toContain("not in the form that familiard expects");
  expect(status).not.toContain("invalid_type");
  expect(stage.log.join()).toMatch(/invalid_type/);
});

test("a follow-up that fails verify fails the check of the commit that it pushed", async () => {
  const stage = await withPolicy({ verify: ["test ! -e broken"] });
  await stage.assigned();
  const [pull] = stage.pulls();
  expect(pull.body).toContain(`Checked on ${await stage.git("rev-parse", pull.pull.head)}`);
  await stage.setHarness("touch broken; finish Done");
  await stage.ask(pull, "@cody fix it again");
  expect(stage.repo.checkRuns.at(-1)).toMatchObject({
    head_sha: await stage.git("rev-parse", pull.pull.head),
    conclusion: "failure",
  });
});

test("a question in a round of repair is asked, with all the work kept", async () => {
  const harness = `if [ -e first ]; then echo 2 > second; report '{"question":"May I?"}'; else echo 1 > first; fi; finish ''`;
  const stage = await withPolicy({ verify: ["false"] }, { harness });
  expect(statusOn(await stage.assigned())).toMatch(/has a question[\s\S]*\+1[\s\S]*\+2[\s\S]*May I\?/);
});

test("the page of a run that left changes, and then failed or asked, says why they were not verified", async () => {
  const stage = await startDashboard({ config: { policy: { verify: ["true"] } } });
  const alice = await stage.sessionOf("alice");
  for (const [ending, why] of [
    ["exit 9", "The run was stopped before"],
    [`report '{"question":"May I?"}'; finish ''`, "The run asked a question"],
  ]) {
    await stage.setHarness(`echo 1 > half; ${ending}`);
    const [{ id }] = await stage.runsOn(await stage.assigned());
    expect((await alice.get(`/runs/${id}`)).text).toContain(why);
  }
});

test("closing a pull request during verify leaves the finished work as a patch", async () => {
  const sleeper = `sleep ${randomInt(1e8, 1e9)}`;
  const stage = await withPolicy({ verify: [sleeper] });
  const pull = await stage.openPull();
  await stage.alice.comment(pull, "@cody fix it");
  await expect.poll(() => processesWith(sleeper)).not.toEqual([]);
  await stage.alice.close(pull);
  await stage.settled();
  expect(statusOn(pull)).toMatch(/cancelled.*was closed[\s\S]*\+fixed[\s\S]*Fixed\./);
});

test("when someone pushes during a run, its work goes on top and is verified again, with no second start of the harness", async () => {
  const stage = await withPolicy({ verify: ["ls"] }, { harness: "pause; echo fixed > fix.txt; finish Done" });
  const pull = await stage.openPull();
  await stage.alice.comment(pull, "@cody fix it");
  const resume = await stage.paused();
  await stage.alice.push({ "theirs.txt": "x\n" }, pull);
  const theirs = await stage.git("rev-parse", "feature");
  resume();
  await stage.settled();

  expect(await stage.git("rev-parse", "feature^")).toBe(theirs);
  expect((await stage.runsOn(pull))[0].outcome.verification.results[0].output).toMatch(/fix.txt\ntheirs.txt/);
  expect(statusOn(pull)).toContain("put on top");
});

test("no sequence of a familiar's own comments, pushes and failing checks keeps it running", async () => {
  const stage = await withPolicy(
    { review: { auto: true, wait: "0.1s" } },
    { harness: "echo x >> x; finish '@cody fix this'" },
  );
  await stage.assigned();
  const [pull] = stage.pulls();
  const failTwice = async () => {
    for (const name of ["test", "lint"]) await stage.alice.finishJob(pull, { name });
    await stage.settled();
  };
  for (const _ of [1, 2, 3, 4]) {
    await stage.as("familiard-demo[bot]").push({ y: `${_}` }, _ === 1 ? pull : undefined);
    await failTwice();
  }
  expect(await stage.runsOn(pull)).toHaveLength(2);
  expect(said(pull).slice(2)).toEqual([expect.stringContaining("still fail after 2 tries")]);

  await stage.as("mallory").comment(pull, "Keep going");
  await failTwice();
  expect(await stage.runsOn(pull)).toHaveLength(2);
  await stage.ask(pull, "The runner was broken, I have mended it.");
  await failTwice();
  expect(await stage.runsOn(pull)).toHaveLength(3);
});

test("a check that fails after a try that changed nothing gets the next try", async () => {
  const stage = await startStage();
  await stage.assigned();
  const [pull] = stage.pulls();
  await stage.setHarness("finish 'It is flaky.'");
  for (const name of ["flaky", "unit"]) await stage.alice.finishJob(pull, { name }).then(stage.settled);
  expect(await stage.runsOn(pull)).toHaveLength(2);
});

test("a check that fails on the base too, or on someone else's pull request, is left alone", async () => {
  const stage = await startStage();
  await stage.assigned();
  const [ours] = stage.pulls();
  const theirs = await stage.openPull({ head: "cody/issue-9-by-hand" });
  await stage.alice.finishJob(undefined);
  await stage.alice.finishJob(ours);
  await stage.alice.finishJob(theirs, { name: "lint" });
  await stage.settled();
  expect([...said(ours), ...said(theirs)]).toEqual([]);
});
