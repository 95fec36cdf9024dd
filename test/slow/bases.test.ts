// Work for a branch other than the default one.

import { expect, test } from "vitest";
import { commit } from "../../src/simulator/github/git-storage.ts";
import { said, startStage, statusOn } from "../support/stage.ts";

/** `release-1` has a commit of its own, and so has `main`. */
async function startWithRelease(options) {
  const stage = await startStage(options);
  await commit(stage.repo, "refs/heads/release-1", { old: "old\n", "AGENTS.md": "MARK-release" });
  await stage.alice.push({ newer: "newer\n", "AGENTS.md": "MARK-main" });
  const changeOf = ({ pull }) =>
    stage.git("diff", "--name-only", `${pull.base}...${pull.head}`).then((files) => [pull.base, files]);
  return { ...stage, changeOf };
}

test("a request and the policy choose the base, while instructions come from the default branch", async () => {
  const stage = await startWithRelease({
    harness: "grep MARK-main ../session/instructions.md; echo x >> fix; finish Done",
  });
  const issue = await stage.alice.openIssue({ title: "Bug" });
  await stage.ask(issue, "@cody fix the crash on startup");
  await stage.ask(issue, "@cody fix this on release-1");
  expect(await Promise.all(stage.pulls().map(stage.changeOf))).toEqual([
    ["main", "fix"],
    ["release-1", "fix"],
  ]);
  expect(said(issue)[1]).toMatch(/opened .* for `release-1`/);

  await stage.alice.push({ ".github/familiars.yml": "base: release-1\nsetup: [test -e old]" });
  await stage.assigned();
  expect(await stage.changeOf(stage.pulls()[2])).toEqual(["release-1", "fix"]);
  await stage.alice.push({ ".github/familiars.yml": "base: relase-1" });
  expect(statusOn(await stage.assigned())).toContain("no branch `relase-1`. It is `base` in the policy");
});

test("work that a harness built on another branch is verified there, and held unless someone named that branch", async () => {
  const stage = await startWithRelease({
    harness: "git checkout -q origin/release-1; echo x > fix; finish Done",
    config: { policy: { verify: ["test -e old -a ! -e newer"] } },
  });
  await stage.assigned({ body: "Fix this on release-1, where it broke." });
  expect(await stage.changeOf(stage.pulls()[0])).toEqual(["release-1", "fix"]);
  expect(stage.pulls()[0].body).toContain("**Verified**");

  const issue = await stage.assigned();
  expect(statusOn(issue)).toMatch(/built on the branch `release-1`, which nobody asked for/);
  expect(statusOn(issue).match(/^diff .*/gm)).toEqual(["diff --git a/fix b/fix"]);
  await stage.ask(issue, "@cody release");
  expect(await stage.changeOf(stage.pulls()[1])).toEqual(["release-1", "fix"]);
});

test("a base that the request chose stays, when another branch is merged in or turned down", async () => {
  const stage = await startWithRelease({ harness: "git merge -q origin/helper; echo x > fix; finish Done" });
  await commit(stage.repo, "refs/heads/helper", { helper: "1\n" });
  await stage.ask(
    await stage.alice.openIssue({ title: "Bug", body: "Merge in helper first." }),
    "@cody fix this on main",
  );
  expect(await stage.changeOf(stage.pulls()[0])).toEqual(["main", "fix\nhelper"]);

  await stage.setHarness(
    `git checkout -q origin/release-1; echo x > fix; report '{"question":"Is release-1 right?"}'; finish Asked`,
  );
  const issue = await stage.assigned();
  await stage.setHarness("finish Done");
  await stage.ask(issue, "No, leave release-1 alone. Do it on main");
  expect(await stage.changeOf(stage.pulls()[1])).toEqual(["main", "fix"]);
});

test("work that starts its pull request anew is added to that, and a stacked pull request's base is named", async () => {
  const stage = await startWithRelease({
    harness:
      "context | grep -q 'base branch is .release-1'; git reset -q --hard origin/release-1; echo x > fix; git add fix; git commit -qm Fix; finish Done",
  });
  const pull = await stage.openPull({ base: "release-1" });
  const before = await stage.git("rev-parse", "feature");
  await stage.ask(pull, "@cody fix the conflicts");
  expect(statusOn(pull)).toContain("never force-pushes");
  expect(await stage.git("diff", "--name-only", "release-1...feature")).toBe("fix");
  expect(await stage.git("merge-base", before, "feature")).toBe(before);
});
