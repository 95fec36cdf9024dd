import { chmod, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DEFAULT_POLICY } from "../src/config/policy.ts";
import { git } from "../src/git/git.ts";
import { planReview } from "../src/review/plan.ts";
import { fitFiles, linesOf, redactOldLines, splitDiff } from "../src/text/diff.ts";
import { createRedactor } from "../src/text/redactor.ts";
import { withVisible } from "../src/web/dashboard/layout.ts";
import { withColours } from "../src/web/dashboard/log-view.ts";
import { testFolder, writeFiles } from "./support/folders.ts";
import { request } from "./support/runs.ts";

const numbered = (word) => Array.from({ length: 30 }, (_, index) => `${word} ${index + 1}\n`).join("");

/** A commit with every kind of change, and with content that looks like a diff's own headers. */
async function commitAwkwardChange() {
  const cwd = await testFolder();
  const commit = async () => {
    await git(["add", "--all"], { cwd });
    await git(["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "x"], { cwd });
    return git(["rev-parse", "HEAD"], { cwd });
  };
  await git(["init"], { cwd });
  await writeFiles(cwd, {
    "steps.sql": `-- a/b test\n${numbered("step")}`,
    "old name.txt": numbered("moved"),
    "gone.txt": "gone\n",
    "run.sh": "run\n",
    "z.txt": "no newline",
  });
  const base = await commit();

  await rename(join(cwd, "old name.txt"), join(cwd, "new näme.txt"));
  await rm(join(cwd, "gone.txt"));
  await chmod(join(cwd, "run.sh"), 0o644);
  await writeFile(join(cwd, "image.png"), Buffer.from([0, 1, 2]));
  await writeFiles(cwd, {
    "steps.sql": `++ b/step\n${numbered("step").replace("step 30", "last")}`,
    "new näme.txt": numbered("moved").replace("moved 15", "edited"),
    'say "hi".txt': "diff --git a/x b/x\n",
    "z.txt": "still none\n ",
  });
  return { cwd, base, head: await commit() };
}

test("the run's page shows every changed line, and what happened to each file", async () => {
  const { cwd, base, head } = await commitAwkwardChange();
  const files = splitDiff(await git(["diff", base, head], { cwd, keepsFinalNewline: true }));
  expect(files.map(({ path }) => path)).toEqual([
    "gone.txt",
    "image.png",
    "new näme.txt",
    "run.sh",
    '"say \\"hi\\".txt"',
    "steps.sql",
    "z.txt",
  ]);
  const lines = files.flatMap(linesOf);
  expect(lines).toContainEqual({ kind: "added", text: "+last", number: 31 });
  const textsOf = (wanted) => lines.filter(({ kind }) => kind === wanted).map(({ text }) => text);

  expect(textsOf("added")).toEqual([
    "+edited",
    "+diff --git a/x b/x",
    "+++ b/step",
    "+last",
    "+still none",
    "+ ",
  ]);
  expect(textsOf("removed")).toEqual(["-gone", "-moved 15", "--- a/b test", "-step 30", "-no newline"]);
  expect(textsOf("heading")).toContain("\\ No newline at end of file");
  expect(textsOf("heading")).toEqual(
    expect.arrayContaining([
      "deleted file mode 100755",
      "Binary files /dev/null and b/image.png differ",
      "rename from old name.txt",
      "new mode 100644",
    ]),
  );
  expect(textsOf("heading").join("\n")).not.toMatch(/^(index|---|\+\+\+) /m);
});

test("the run's page loses no line after a hunk that redaction has shortened", () => {
  const diff =
    "diff --git a/k b/k\n@@ -1,2 +1,4 @@\n+[redacted]\n a\n@@ -9,0 +12,4 @@\n+1\n+2\n+3\n+4\u202e\n";
  const added = splitDiff(diff)
    .flatMap(linesOf)
    .filter(({ kind }) => kind === "added");
  expect(added.map(({ text }) => text)).toEqual(["+[redacted]", "+1", "+2", "+3", "+4\u202e"]);
});

test("what only looks like a secret hides no line and no character that a change adds", () => {
  const added =
    "+u=http://a:b;rm_all;@h \u202e\n+echo -----BEGIN PRIVATE KEY-----\n+touch x\n+echo -----END PRIVATE KEY-----";
  expect(redactOldLines(`@@ -1 +1,4 @@\n-our-own-secret\n${added}`, createRedactor(["our-own-secret"]))).toBe(
    `@@ -1 +1,4 @@\n-[redacted]\n${added}`,
  );
});

test("a file that does not fit is cut at a whole line, with a count of the rest", () => {
  const file = (path) => ({ path, text: "new file mode 100644\n@@ -0,0 +1,3 @@\n+one\n+two\n+three" });
  expect(fitFiles([file("a"), file("b"), file("c")], 98)).toEqual([
    file("a"),
    { path: "b", text: "new file mode 100644\n@@ -0,0 +1,3 @@\n+one", omittedLines: 2 },
    { path: "c", text: "new file mode 100644", omittedLines: 4 },
  ]);
});

test.each([
  ["<b>\u202eok\u200b", "&lt;b&gt;<mark>U+202E</mark>ok<mark>U+200B</mark>"],
  [
    "a\0\u{e0041}\u2028\u3164",
    "a<mark>U+0000</mark><mark>U+E0041</mark><mark>U+2028</mark><mark>U+3164</mark>",
  ],
  ["\tnäme\r", '\tnäme<mark class="faint">CR</mark>'],
])("the line %j is shown as %j", (line, shown) => expect(String(withVisible(line))).toBe(shown));

test.each([
  ["\x1b[1;31m<no>\x1b[0m ok", '<span class="red bold">&lt;no&gt;</span> ok'],
  ["\x1b[8;30;40mhidden\x1b[2K\x1b[?25l", "hidden"],
])("the output %j is shown as %j", (output, shown) => expect(String(withColours(output))).toBe(shown));

test("a review places a finding inline only on a line of the diff", async () => {
  const { cwd, base, head } = await commitAwkwardChange();
  const mirror = { path: cwd, branches: new Map([["main", base]]) };
  const plan = await planReview(
    request(),
    {
      target: { start: head, baseBranch: "main" },
      handles: { mirror, repository: {} },
      policy: DEFAULT_POLICY,
      scratch: cwd,
    },
    { inboxes: { history: async () => [] } },
  );
  const cases = [
    ["steps.sql", 1, true],
    ["steps.sql", 15, false],
    ["steps.sql", 31, true],
    ["new näme.txt", 15, true],
    ["z.txt", 2, true],
    ["step", 31, false],
    ["gone.txt", 1, false],
    ["image.png", 1, false],
    ["run.sh", 1, false],
  ];
  const reported = cases.map(([file, line]) => ({ file, line, severity: "high", title: "Bug", body: "" }));
  const { findings } = await plan.conclude({ findings: reported }, "low");
  expect(findings.map(({ file, line, isInDiff = false }) => [file, line, isInDiff])).toEqual(cases);
});
