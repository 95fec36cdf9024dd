import { describe, expect, test } from "vitest";
import { commit } from "../../src/simulator/github/git-storage.ts";
import { writeFiles } from "../support/folders.ts";
import { startStage, statusOn } from "../support/stage.ts";

const BRANCH = "cody/issue-1-fix-the-thing";
const COMMIT = "echo fixed > fix.txt; git add -A; git commit -qm Mine";

async function askOnPull(stage, options = {}) {
  const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" }, ...options });
  await stage.alice.comment(pull, "@cody what about this?");
  await stage.settled();
  return pull;
}

describe("the work is published when the harness", () => {
  test("merges the base, in which a workflow changed", async () => {
    const stage = await startStage({ harness: "git merge -q --no-commit origin/main; finish Merged" });
    const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
    await commit(stage.repo, "refs/heads/main", { ".github/workflows/ci.yml": "on: push\n" });
    await stage.alice.comment(pull, "@cody merge main");
    await stage.settled();
    expect(await stage.git("rev-parse", "feature^2")).toBe(await stage.git("rev-parse", "main"));
  });
});

describe("nothing is pushed for", () => {
  test("files that git would convert", async () => {
    const stage = await startStage({ harness: "touch dos.txt; finish Answered." });
    const files = { ".gitattributes": "* text eol=lf ident\n", "dos.txt": "$Id: x $\r\n" };
    const pull = await askOnPull(stage, { files });

    expect(statusOn(pull)).toMatch(/Answered\.\s+<sub>Cody · no files changed/);
    expect(stage.calls.filter(({ path }) => path.endsWith("git-receive-pack"))).toEqual([]);
  });

  test.each([
    [
      "commits that do not exist",
      `finish 'All done' '{"branch":"x","commits":[{"sha":"${"c".repeat(40)}","message":"Fix"}],"files_changed":["a"]}'`,
    ],
    ["commits that change nothing", `${COMMIT}; git revert --no-edit HEAD; finish 'All done'`],
  ])("%s, and no pull request is claimed", async (_, harness) => {
    const stage = await startStage({ harness });
    expect(statusOn(await stage.assigned())).toContain("Cody finished without changing any files");
    expect(stage.pulls()).toEqual([]);
    expect(await stage.branches()).toEqual(["main"]);
  });
});

describe("the work is kept, and shown as a patch, when", () => {
  const PATCH = /was not published[\s\S]*```diff[\s\S]*\+fixed/;

  test("the pull request comes from a fork, even from a branch named like ours", async () => {
    const stage = await startStage({ harness: "test -f a.txt; echo fixed > fix.txt; finish Done" });
    const pull = await askOnPull(stage, { head: "main", isFork: true });
    expect(statusOn(pull)).toMatch(PATCH);
    expect(statusOn(pull)).toContain("comes from a fork");
    expect(await stage.git("rev-list", "--count", "--branches")).toBe("1");
    expect(stage.repo.checkRuns).toMatchObject([{ conclusion: "neutral" }]);
  });

  test("the pull request's branch is the default branch", async () => {
    const stage = await startStage();
    const pull = await askOnPull(stage, { head: "main" });
    expect(statusOn(pull)).toMatch(PATCH);
    expect(await stage.git("ls-tree", "--name-only", "main")).not.toContain("fix.txt");
  });

  test.each([
    [
      "pushes a conflicting change",
      (stage) => commit(stage.repo, "refs/heads/feature", { "fix.txt": "x\n" }),
      "it conflicts in `fix.txt`",
    ],
    [
      "deletes the branch",
      (stage) => stage.git("branch", "-D", "feature"),
      "Someone deleted the branch `feature`",
    ],
    [
      "merges the pull request",
      (_, pull) => Object.assign(Object.assign(pull, { state: "closed" }).pull, { isMerged: true }),
      "was merged",
    ],
  ])("someone %s during the run", async (_, interfere, reason) => {
    const stage = await startStage({ harness: "pause; echo fixed > fix.txt; finish Done" });
    const pull = await stage.openPull();
    await stage.alice.comment(pull, "@cody fix it");
    const resume = await stage.paused();
    await interfere(stage, pull);
    const theirs = await stage.git("for-each-ref", "refs/heads");
    resume();
    await stage.settled();

    expect(statusOn(pull)).toMatch(PATCH);
    expect(statusOn(pull)).toContain(reason);
    expect(await stage.git("for-each-ref", "refs/heads")).toBe(theirs);
  });

  test("a branch rule rejects the push, and is quoted", async () => {
    const stage = await startStage();
    await writeFiles(stage.repo.gitDir, {
      "hooks/pre-receive": "#!/bin/sh\necho 'GH013: Commits must have verified signatures.'; exit 1",
    });
    expect(statusOn(await stage.assigned())).toMatch(
      /rejected the push[\s\S]*GH013: Commits must have verified[\s\S]*\+fixed/,
    );
  });
});

test("a commit with a malformed tree never reaches GitHub", async () => {
  const harness = `
    tree=$(printf '100644 blob %s\\t.git\\n' "$(echo x | git hash-object -w --stdin)" | git mktree)
    git checkout -q --detach; git update-ref refs/heads/${BRANCH} "$(git commit-tree -p HEAD -m Bad "$tree")"; finish Done`;
  const stage = await startStage({ harness });
  expect(statusOn(await stage.assigned())).toMatch(/Publishing it failed[\s\S]*hasDotgit/);
  expect(await stage.branches()).toEqual(["main"]);
});

describe("whatever git and GitHub allow works:", () => {
  test("file names, modes and sizes", async () => {
    const harness = `
      for name in '-rf' 'a b' 'quo"te' '$(x)' 'ünï 🦉' 'new
line' ${"n".repeat(255)}; do echo x > "./$name"; done
      printf '#!/bin/sh\\n' > run.sh; chmod +x run.sh; chmod -x old.sh; ln -s run.sh link; : > empty; rm gone.txt
      head -c 2500000 /dev/urandom > large.bin; finish "hash $(git hash-object large.bin)"`;
    const stage = await startStage({
      harness,
      repo: { files: { "gone.txt": "x", "old.sh": { mode: "100755", content: "x" } } },
    });
    await stage.assigned();

    const entries = (await stage.git("ls-tree", "-z", BRANCH)).split("\0").filter(Boolean);
    const modes = Object.fromEntries(
      entries.map((entry) => [entry.slice(entry.indexOf("\t") + 1), entry.slice(0, 6)]),
    );
    const plain = [
      "-rf",
      "a b",
      'quo"te',
      "$(x)",
      "ünï 🦉",
      "new\nline",
      "n".repeat(255),
      "empty",
      "large.bin",
      "old.sh",
    ];
    expect(modes).toEqual({
      ...Object.fromEntries(plain.map((name) => [name, "100644"])),
      "run.sh": "100755",
      link: "120000",
    });
    expect(stage.pulls()[0].body).toContain(`hash ${await stage.git("rev-parse", `${BRANCH}:large.bin`)}`);
  });

  test.each([[`-rf/$(touch$IFS.x);\`y\`'"#1/größe🦉/${"a".repeat(150)}`], ["v1"]])(
    "the branch %s",
    async (head) => {
      const stage = await startStage();
      await stage.git("tag", "v1", "main");
      await askOnPull(stage, { head });
      expect(await stage.git("show", `refs/heads/${head}:fix.txt`)).toBe("fixed");
    },
  );

  test("a repository's name, a title and a body at their limits, and a branch named like the familiar", async () => {
    const stage = await startStage({ repo: { owner: "A-1", name: ".dot_repo.js" } });
    await stage.git("branch", "cody", "main");
    const issue = await stage.assigned({ title: "🦉".repeat(256), body: "🦉".repeat(65_536) });

    expect(stage.pulls()).toMatchObject([{ title: `${"🦉".repeat(126)}…`, pull: { head: "cody-issue-1" } }]);
    expect((await stage.runsOn(issue))[0].brief.task.issue_body).toBe(issue.body);
  });

  test("a summary of 70,000 characters, cut inside a code fence", async () => {
    const stage = await startStage({
      harness: "echo x > x; (echo '```'; yes 🦉🦉🦉🦉 | head -n 14000; echo '```') | finish -",
    });
    await stage.assigned();
    const [{ body }] = stage.pulls();
    expect(body).toMatch(/…\n```\n\n\*The rest was cut/);
    expect(body.isWellFormed()).toBe(true);
  });
});

describe("a commit that a force-push purges from the base during a run is never pushed,", () => {
  async function purgeDuring(harness, ask) {
    const stage = await startStage({ harness: `${harness}; echo fixed > fix.txt; pause; finish Done` });
    const pull = await stage.openPull();
    await stage.alice.push({ "leak.txt": "a password\n" });
    const purged = await stage.git("rev-parse", "main");
    await stage.git("branch", "stale", purged);
    const thread = await ask(stage, pull);
    const resume = await stage.paused();
    await stage.git("update-ref", "refs/heads/main", "main^");
    await stage.alice.push({ "clean.txt": "x\n" });
    resume();
    await stage.settled();
    expect(await stage.git("branch", "--format=%(refname:short)", "--contains", purged)).toBe("stale");
    expect(statusOn(thread)).not.toContain("a password");
    return { stage, thread };
  }

  test("so new work moves onto the new base", async () => {
    const { stage, thread } = await purgeDuring("true", (stage) => stage.assigned({ wait: false }));
    const [{ pull }] = stage.pulls();
    expect(await stage.git("ls-tree", "--name-only", pull.head)).toBe("README.md\nclean.txt\nfix.txt");
    expect(statusOn(thread)).toContain("Someone changed the branch `main` during the run");
  });

  test("so work that merged it is not published", async () => {
    const ask = (stage, pull) => stage.alice.comment(pull, "@cody merge main").then(() => pull);
    const { stage, thread } = await purgeDuring("git merge -q origin/main", ask);
    expect(statusOn(thread)).toContain("merges commits that have since been removed");
    expect(await stage.git("ls-tree", "--name-only", "feature")).toBe("README.md\na.txt");
  });
});
