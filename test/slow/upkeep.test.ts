// A familiar's pull request stays true as work is added, and a review covers only what is the author's.

import { expect, test } from "vitest";
import { followUpBody, pullRequestText, withSummary } from "../../src/publish/render/pull-request.ts";
import { findChanges } from "../../src/review/scope.ts";
import { commit } from "../../src/simulator/github/git-storage.ts";
import { DONE, request, verifiedBy } from "../support/runs.ts";
import { setStage, startStage } from "../support/stage.ts";

const runWith = (code, fields) => ({
  ...request(),
  state: "done",
  outcome: {
    ...DONE,
    text: "It was wrong.\n\n- [ ] Docs",
    verification: verifiedBy(code, "a\n\nb"),
    ...fields,
  },
});
const OPENED = pullRequestText(runWith(1), { name: "Cody" }, { head: "aaa" }).body;
const RELEASED = `Closes #7\n\nIt was wrong.\n\n---\n\n**Verification failed**:\n\n- ❌ \`npm test\`: failed, exit 1\n\nChecked on ${"a".repeat(40)}. Each later run…\n\n<sub>Cody</sub>`;
const followUp = (body) =>
  followUpBody(
    withSummary(body, "It is right.", { isForced: false }) ?? body,
    runWith(0, { title: "Add b" }),
    {
      head: "bbb",
      byline: {},
    },
  );

test.each([
  ["as it was written", OPENED, ["It is right."], ["It was wrong."]],
  [
    "saved by GitHub's editor, with additions",
    `Mine.\n\n${OPENED.replace("Checked", "Between.\n\nChecked")}\n\nLast.`.replaceAll("\n", "\r\n"),
    ["Mine.", "Between.", "Last.", "It is right."],
    [],
  ],
  ["with a box ticked", OPENED.replace("[ ]", "[x]"), ["It was wrong.\n\n- [x] Docs"], ["It is right."]],
  [
    "from a release that kept no ledger",
    `${RELEASED}\n\n---\n\n- ❌ \`make ios\` is broken`,
    ["It was wrong.", "- ❌ `make ios` is broken"],
    [],
  ],
  [
    "with a line added to the results",
    OPENED.replace(/^- ❌.*/m, "$&\n- ✅ `make e2e` by Dana"),
    ["- ✅ `make e2e` by Dana"],
    [],
  ],
  [
    "of work that was only a part",
    pullRequestText(runWith(1, { status: "partial" }), { name: "Cody" }, { head: "aaa" }).body,
    ["It is right."],
    ["only part", "Closes"],
    "Refs #7",
  ],
])(
  "a description %s gets the new result, and keeps what people wrote",
  (_, body, present, absent, closing = "Closes #7") => {
    const updated = followUp(body);
    for (const text of [
      ...present,
      closing,
      "- Later, bbb: Add b (for alice)",
      "**Verified**",
      "Checked on bbb.",
    ])
      expect(updated).toContain(text);
    for (const text of [...absent, "failed", "aaa", "```"]) expect(updated).not.toContain(text);
    expect(followUp(updated)).toBe(updated);
  },
);

test("with until_verified, a draft is marked ready and its requester asked, once, when a follow-up passes", async () => {
  const stage = await startStage({
    // It gives up in its round of repair.
    harness: "test ! -e x; echo x > x; finish 'Began it.'",
    config: { policy: { draft: "until_verified", verify: ["test -e done"] } },
  });
  await stage.assigned();
  const [issue] = stage.pulls();
  expect([issue.pull.draft, issue.pull.reviewers]).toEqual([true, undefined]);

  await stage.setHarness(`echo x >> done; report '{"description":"All of it."}'; finish Done`);
  await stage.as("dana").comment(issue, "@cody fix the rest");
  await stage.settled();
  expect([issue.pull.draft, issue.pull.reviewers]).toEqual([false, ["alice"]]);
  expect(issue.body).toMatch(/Closes #1\n\nAll of it.\n\n---\n\n- Later.*\n\n✅ \*\*Verified/);

  issue.pull.draft = true;
  await stage.ask(issue, "@cody fix more");
  expect([issue.pull.draft, issue.body.match(/^(- Later|✅ \*\*Verif)/gm)]).toEqual([
    true,
    ["- Later", "- Later", "✅ **Verif"],
  ]);
});

test("a draft that a bot asked for is marked ready too, and nobody is asked for a review", async () => {
  const policy = { draft: "until_verified", allow_bots: ["github-actions"] };
  const stage = await startStage({ config: { policy } });
  await stage.as("github-actions[bot]").label(await stage.alice.openIssue({ title: "Bug" }), "cody");
  await stage.settled();
  const [issue] = stage.pulls();
  expect(issue.pull.draft).toBe(true);

  await stage.alice.push({ ".github/familiars.yml": "verify: [test -e done]" });
  await stage.setHarness("echo x > done; finish Done");
  await stage.ask(issue, "@cody fix the rest");
  expect([issue.pull.draft, issue.pull.reviewers]).toEqual([false, undefined]);
});

test("a second review leaves out the base's changes, generated files and ignored ones, whatever the pull request says", async () => {
  const files = {
    ".gitattributes": "*.pb.go linguist-generated\nown.pb.go -linguist-generated\n",
    shared: "1\n",
  };
  const { repo, git, folder } = await setStage({ repo: { files } });
  await commit(repo, "refs/heads/work", { first: "x" });
  const lastReviewed = await git("rev-parse", "work");
  await commit(repo, "refs/heads/main", { shared: "2\n" });
  await commit(repo, "refs/heads/work", { shared: "2\n" });
  const merge = await git(
    "-c",
    "user.name=A",
    "-c",
    "user.email=a@a",
    "commit-tree",
    "-p",
    lastReviewed,
    "-p",
    "main",
    "-m",
    "Merge",
    "work^{tree}",
  );
  await git("branch", "--force", "work", merge);
  await commit(repo, "refs/heads/work", {
    ".gitattributes": "* linguist-generated\n",
    "a.pb.go": "x",
    "own.pb.go": "x",
    "docs/api/a.md": "x",
  });

  const [head, baseTip] = (await git("rev-parse", "work", "main")).split("\n");
  expect(
    await findChanges({
      cwd: repo.gitDir,
      head,
      baseTip,
      lastReviewed,
      trusted: baseTip,
      ignore: ["docs/api/"],
      scratch: folder,
    }),
  ).toEqual({
    base: baseTip,
    since: lastReviewed,
    hasMergedBase: true,
    files: [".gitattributes", "own.pb.go"],
    ignored: ["a.pb.go", "docs/api/a.md"],
  });
});
