import { randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { processesWith } from "../support/processes.ts";
import { solveWith } from "../support/runner.ts";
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
  expect((await stage.runsOn(issue))[0].outcome.verification[0].output).toBe(
    await stage.git("rev-parse", pull.head),
  );
  expect([title, pull.draft, pull.reviewers]).toEqual(["Use the library", false, ["alice"]]);
  expect(body).toMatch(
    /\*\*Verified\*\*:\n\n- ✅ `test -f deps[\s\S]*requested by alice · contract · openai\/scripted · \d+ s/,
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
    /Verification failed\*\* after 2 rounds[\s\S]*❌.*exit 1\n- ✅ `true`[\s\S]*expected 2/,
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
  expect((await stage.runsOn(pull))[0].outcome.verification[0].output).toMatch(/fix.txt\ntheirs.txt/);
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
