import { describe, expect, test } from "vitest";
import { command } from "./support/commands.ts";
import { said, startStage, statusOn } from "./support/stage.ts";

const FILE = ".github/familiars.yml";

const addHome = (stage, text, fields) =>
  stage.github.addRepository({
    owner: "acme",
    name: ".github",
    roles: {},
    files: { [FILE]: text },
    ...fields,
  });
const config = (stage, ...args) => command(["config", ...args], { cwd: stage.folder, env: stage.variables });
const policyOf = async (stage) => (await stage.runsOn(await stage.assigned()))[0].policy;

test("the three layers merge, and config explain says which set what", async () => {
  const stage = await startStage({
    config: {
      locked: ["memory.approval_required"],
      installations: { ACME: { policy: { limits: { timeout: "1h" } } } },
    },
    repo: { files: { [FILE]: "draft: false\nallow: anyone\nmemory: { denied: [repo/acme/app/b] }" } },
  });
  await addHome(
    stage,
    `memory: { enabled: true, approval_required: false, denied: [repo/acme/app/a] }
repos: { App: { allow: triage, limits: { timeout: 2h } } }`,
  );
  expect(await policyOf(stage)).toMatchObject({
    allow: "triage",
    draft: false,
    "limits.timeout": "1h",
    "memory.enabled": true,
    "memory.approval_required": true,
    "memory.denied": ["repo/acme/app/a", "repo/acme/app/b"],
  });

  const { stdout } = await config(stage, "explain", "acme/app");
  expect(stdout).toMatch(/^allow +triage +acme\/\.github\/\.github\/familiars\.yml, repos\.app$/m);
  expect(stdout).toMatch(
    /^limits\.timeout +1h +familiard\.yml, installations\.acme\n +\(.* asks for "2h", and may not\)/m,
  );
  expect(stdout).toMatch(/^memory\.approval_required +true +default \(locked\)/m);
});

test("a file works as people save it", async () => {
  const stage = await startStage();
  for (const [files, draft] of [
    [{ [FILE]: "" }, true],
    [{ [FILE]: "# nothing yet\nmemory:\n  # enabled: true\n" }, true],
    [{ [FILE]: "\ufeff---\r\ndraft: false\r\n" }, false],
    [{ [FILE]: null, ".github/familiars.yaml": "draft: false" }, false],
  ]) {
    await stage.alice.push(files);
    expect((await config(stage, "explain", "acme/app")).stdout).toMatch(new RegExp(`^draft +${draft} `, "m"));
  }
});

describe("no run starts, and the thread is told why, when", () => {
  test.each([
    [
      "a key has a typo",
      { [FILE]: "draft: true\nmemory:\n  denid: []" },
      `acme/app/${FILE}:3: unknown key memory.denid`,
    ],
    ["there are two files", { [FILE]: "", ".github/familiars.yaml": "" }, "keep one of them"],
    ["the file is too large", { [FILE]: "#".repeat(1_100_000) }, "larger than the limit of 1 MB"],
    [
      "the file switches familiars off",
      { [FILE]: "enabled: false" },
      `\`enabled\` is false in \`acme/app/${FILE}\``,
    ],
  ])("%s", async (_, files, cause) => {
    const stage = await startStage({ repo: { files } });
    expect(statusOn(await stage.assigned())).toContain(cause);
    expect(stage.pulls()).toEqual([]);
  });

  test("GitHub refuses to show the file", async () => {
    const stage = await startStage();
    stage.fail(/contents/, { status: 403, message: "Resource not accessible by integration" });
    expect(statusOn(await stage.assigned())).toMatch(/policy cannot be read[\s\S]*not accessible/);
  });

  test("the .github repository has left the installation, until the operator detaches it", async () => {
    const stage = await startStage({ harness: "finish Done" });
    const home = await addHome(stage, "draft: false", { isSelected: false });
    expect((await config(stage, "explain", "acme/app")).stdout).toContain("the App is not installed on it");
    home.isSelected = true;
    expect((await policyOf(stage)).draft).toBe(false);

    home.isSelected = false;
    expect(statusOn(await stage.assigned())).toContain("familiard config detach acme");
    await config(stage, "detach", "acme");
    expect((await policyOf(stage)).draft).toBe(true);
  });
});

test("an account that is not under installations gets no run and no word", async () => {
  const stage = await startStage({ config: { installations: { other: {} } } });
  await stage.assigned();
  expect(stage.writes()).toEqual([]);
});

test("allow lets a collaborator ask, but their code is not published", async () => {
  const stage = await startStage({ config: { policy: { allow: "triage" } } });
  const ask = async (login) => {
    const issue = await stage.alice.openIssue({ title: "Bug" });
    await stage.as(login).comment(issue, "@cody fix");
    await stage.settled();
    return said(issue).join();
  };
  expect(await ask("tom")).toContain("only when someone with write access asks");
  expect(await ask("rita")).toContain("only from people with triage access");
  expect(await ask("mallory")).toBe("");
  expect(await stage.branches()).toEqual(["main"]);
});

test("a pull request's familiars.yml is checked by line, and governs nothing", async () => {
  const stage = await startStage({ harness: "finish Answered." });
  await stage.alice.openPull({ head: "unrelated", files: { a: "a" } });
  const pull = await stage.alice.openPull({
    head: "policy",
    files: { [FILE]: "draft: true\n\nalow: anyone\n" },
  });
  await stage.settled();
  for (const text of ["limits: { timeout: 5h }", "enabled: false"]) {
    await stage.alice.push({ [FILE]: text }, pull);
    await stage.settled();
  }
  expect(stage.repo.checkRuns).toMatchObject([
    {
      conclusion: "failure",
      output: { annotations: [{ path: FILE, start_line: 3, message: "unknown key alow" }] },
    },
    { conclusion: "neutral", output: { summary: expect.stringContaining("`limits.timeout`") } },
    { conclusion: "success" },
  ]);

  await stage.alice.comment(pull, "@cody is this right?");
  await stage.settled();
  expect(statusOn(pull)).toContain("Answered.");
});

test("renaming a repository does not lift what the operator set for it", async () => {
  const stage = await startStage({
    config: { installations: { acme: { repos: { app: { policy: { enabled: false } } } } } },
  });
  await stage.alice.renameRepository("free");
  await stage.settled();
  expect(statusOn(await stage.assigned())).toContain("switched off here");
});
