// Work for a branch other than the default one.

import { expect, test } from "vitest";
import { branchAskedFor, namesBranch } from "../src/run/base.ts";
import { commit } from "../src/simulator/github/git-storage.ts";
import { request } from "./support/runs.ts";
import { said, startStage, statusOn } from "./support/stage.ts";

test.each([
  ["@cody fix this on release/1.x", "release/1.x"],
  ["@cody fix this on `v1.2`.\r\n", "v1.2"],
  ["@cody fix this on the branch next!", "next"],
  ["@cody fix this on release/1.x and tell me", undefined],
  ["@cody fix the button", undefined],
  ["@cody fix this\n\n> It does not happen on release-1", undefined],
  ["@cody backport this to `release/1.x` too, please", "release/1.x"],
  [`@cody backport this to release/1.x. ${"It matters. ".repeat(40)}`, "release/1.x"],
  ["Thanks! @cody, could you please backport it to the release/1.x branch?", "release/1.x"],
  ["@cody fix this. Do not backport it to release/1.x.", undefined],
  ["@cody fix this, and we will backport it to release/1.x later", undefined],
  ["@cody fix this, but not on release/1.x", undefined],
  ["@cody fix this. Don't do it on release/1.x.", undefined],
  ["@cody fix the crash when the name is not set on release/1.x", "release/1.x"],
  ["No, leave release-1 alone. Do it on main", "main"],
])("%j may name the branch %j", (words, branch) => expect(branchAskedFor(words)).toBe(branch));

test.each([
  ["Backport it to `release-1`, please", true],
  ["See origin/release-1.", true],
  ["It broke in release-1.2 and release-10", false],
  ["See old/release-1", false],
  ["You asked this.\n\n> Tabs? I also looked at release-1\n\nTabs", false],
])("%j names release-1: %s", (words, isNamed) => {
  expect(namesBranch(request({ task: { kind: "fix_issue", words } }), { base: null }, "release-1")).toBe(
    isNamed,
  );
});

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

test("the patch of work that left its pull request's branch undoes nothing, and a stacked pull request's base is named", async () => {
  const stage = await startWithRelease({
    harness:
      "context | grep -q 'base branch is .release-1'; git reset -q --hard origin/release-1; echo x > fix; git add fix; git commit -qm Fix; finish Done",
  });
  const pull = await stage.openPull({ base: "release-1" });
  await stage.ask(pull, "@cody fix the conflicts");
  expect(statusOn(pull)).toContain("never force-pushes");
  expect(statusOn(pull).match(/^diff .*/gm)).toEqual(["diff --git a/fix b/fix"]);
});
