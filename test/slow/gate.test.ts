import { expect, test } from "vitest";
import { commit } from "../../src/simulator/github/git-storage.ts";
import { startDashboard } from "../support/dashboard.ts";
import { said, startStage, statusOn } from "../support/stage.ts";

const TOKEN = `ghp_${"A1".repeat(18)}`;
const COMMIT = "git add -A; git commit -qm Step";
const WORKFLOW = ".github/workflows/ci.yml";

async function release(stage, thread, words = "") {
  await stage.alice.comment(thread, `@cody release ${words}`);
  await stage.settled();
}

test("a held change shows what it does to protected paths, also where its patch cannot", async () => {
  const stage = await startStage({
    repo: { files: { CODEOWNERS: "* @alice\n" } },
    config: { policy: { protected_paths: ["infra/"] } },
  });
  for (const [script, shown] of [
    ["printf '* @mallory\\n\\0' > CODEOWNERS", /protected paths: `CODEOWNERS`[\s\S]*\+\* @mallory\n\+\ufffd/],
    [
      "mkdir infra; echo changed > infra/a; seq 12000 > a-lock",
      /protected paths: `infra\/a`[\s\S]*\+changed/,
    ],
  ]) {
    await stage.setHarness(`${script}; finish Done`);
    expect(statusOn(await stage.assigned())).toMatch(shown);
  }
  expect(await stage.branches()).toEqual(["main"]);
});

test("a secret in any new commit is never published, unless the repository has it already", async () => {
  const stage = await startStage();
  for (const script of [
    `echo ${TOKEN} > leak; ${COMMIT}; git rm -q leak; echo x > x`,
    `{ head -c 65520 /dev/zero; echo ${stage.variables.MODEL_KEY}; } > leak`,
  ]) {
    await stage.setHarness(`${script}; finish Done`);
    const issue = await stage.assigned();
    await release(stage, issue);
    expect(said(issue)).toEqual([
      expect.stringContaining("a secret, in `leak`"),
      expect.stringContaining("nothing to release"),
    ]);
  }
  expect(await stage.branches()).toEqual(["main"]);

  await stage.alice.push({ "fixture.txt": `${TOKEN}\n` });
  await stage.setHarness("echo postgres://app:password@localhost >> fixture.txt; finish Done");
  expect(statusOn(await stage.assigned())).toContain("Cody opened");
});

test("a merge that quietly takes back the base's change to a workflow is held", async () => {
  const stage = await startStage({
    harness: "git merge -q -s ours origin/main -m Merge; finish Done",
    repo: { files: { [WORKFLOW]: "old\n" } },
  });
  const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
  await commit(stage.repo, "refs/heads/main", { [WORKFLOW]: "safer\n" });
  await stage.alice.comment(pull, "@cody resolve the conflicts");
  await stage.settled();
  expect(statusOn(pull)).toContain(`protected paths: \`${WORKFLOW}\``);
});

test("releasing a workflow change offers the patch, until an admin grants the permission", async () => {
  const stage = await startStage({
    harness: `mkdir -p .github/workflows; echo new > ${WORKFLOW}; finish Done`,
  });
  const issue = await stage.assigned();
  await release(stage, issue);
  expect(said(issue)[0]).toMatch(/not been granted the `workflows` permission[\s\S]*\+new/);

  stage.github.world.granted.workflows = "write";
  await release(stage, issue);
  expect(stage.pulls()).toMatchObject([{ body: expect.stringContaining("released by alice") }]);
});

test("with several changes held, a release names its run, which goes on top of what was pushed since", async () => {
  const stage = await startStage({ harness: "echo one > CODEOWNERS; finish Done" });
  const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
  for (const _ of [1, 2]) {
    await stage.alice.comment(pull, "@cody fix it");
    await stage.settled();
  }
  const [{ id }] = await stage.runsOn(pull);
  await release(stage, pull);
  expect(said(pull).at(-1)).toContain(`say which: \`@cody release ${id}\` or`);

  await stage.alice.push({ "b.txt": "b\n" }, pull);
  await release(stage, pull, `\`${id}\``);
  expect(await stage.git("ls-tree", "--name-only", "feature")).toBe("CODEOWNERS\nREADME.md\na.txt\nb.txt");
});

test("work whose trust may not publish is not released by a maintainer either", async () => {
  const stage = await startStage({ config: { policy: { allow: "triage" } } });
  const issue = await stage.as("tom").openIssue({ title: "Bug", body: "@cody fix this" });
  await stage.settled();
  await release(stage, issue, (await stage.runsOn(issue))[0].id);
  expect(said(issue).at(-1)).toContain("no change that can be released");
  expect(await stage.branches()).toEqual(["main"]);
});

test("cost is shown, and the month's limit holds from run to run, and the usage page says where", async () => {
  const stage = await startDashboard({
    harness: "pause; finish Done",
    model: () => ({ say: "Dear" }),
    prices: { scripted: { input: 100_000, output: 100_000 } },
    config: { policy: { limits: { cost_per_month: 1000 } } },
  });
  expect(statusOn(await stage.assigned())).toMatch(/costing \$\d\.\d\d/);

  // What others have spent counts against a repository's limit. Its own lower limit stops no other.
  const files = { ".github/familiars.yml": "limits: { cost_per_month: 0.5 }" };
  const lib = await stage.github.addRepository({
    owner: "acme",
    name: "lib",
    roles: { alice: "write" },
    files,
  });
  const issue = await stage.github.person(lib, "alice").openIssue({ title: "Bug", labels: ["cody"] });
  await stage.settled();
  expect(statusOn(issue)).toContain("`limits.cost_per_month`");
  const { get } = await stage.sessionOf("alice");
  const warningOn = async (query) =>
    /has reached the .* of (\S+) \(\$[\d.]+\)\. /.exec((await get(`/usage?${query}`)).text)?.[1];
  expect(await Promise.all(["", "repository=acme/lib", "repository=acme/app"].map(warningOn))).toEqual([
    "acme/lib",
    "acme/lib",
    undefined,
  ]);
});

test("no form of a secret reaches GitHub or the dashboard, whatever file holds it and however the run ends", async () => {
  const stage = await startStage();
  const utf16 = (text) => `printf '%s' ${text} | sed 's/./&\\x00/g'`;
  for (const [script, words] of [
    [`printf '\\0%s' ${TOKEN} > leak`, "a secret, in `leak`"],
    [
      `${utf16(TOKEN)} > leak; { seq 3000; ${utf16(stage.variables.MODEL_KEY)}; } > leak2`,
      "in `leak`, `leak2`",
    ],
    [`printf '\\0%s' ${TOKEN} > leak; report '{"question":"May I?"}'`, "has a question"],
  ]) {
    await stage.setHarness(`${script}; finish Done`);
    const issue = await stage.assigned();
    const [{ id }] = await stage.runsOn(issue);
    expect(statusOn(issue)).toContain(words);
    for (const shown of [statusOn(issue), (await stage.store().diffs.get(id)).text]) {
      expect(shown).toContain("leak");
      expect(shown.replaceAll("\0", "")).not.toMatch(
        new RegExp(`GIT binary patch|${TOKEN}|${stage.variables.MODEL_KEY}`),
      );
    }
  }
  expect(await stage.branches()).toEqual(["main"]);

  await stage.alice.push({ "fixture.txt": Buffer.from(`${TOKEN}\n`, "utf16le").toString() });
  await stage.setHarness(`${utf16("more")} >> fixture.txt; finish Done`);
  expect(statusOn(await stage.assigned())).toContain("Cody opened");
});
