// GitHub's rules for a branch, and signed commits.

import { describe, expect, test } from "vitest";
import { objectionOf } from "../src/policy/branch-rules.ts";
import { compilePatterns, otherBranchNames, subjectAffixes, withAffix } from "../src/policy/rule-patterns.ts";
import { rewordingFor } from "../src/publish/final-commits.ts";
import { said, startStage, statusOn } from "./support/stage.ts";

const regex = (pattern, negate = false) => ({ operator: "regex", pattern, negate });
const literal = (operator, pattern) => ({ operator, pattern, negate: false });
const rule = (type, parameters = {}) => ({ type, parameters });
const everywhere = (...rules) => ({ branches: ["**"], rules });
const CONVENTIONAL = regex("^(feat|fix|chore)(\\([\\w-]+\\))?: [a-z]");

describe("a rule", () => {
  const push = {
    branch: "cody/x",
    isNew: true,
    sign: "auto",
    authorEmail: "a@x",
    committerEmail: "c@y",
    canMeetMessages: true,
  };
  test.each([
    [rule("creation"), {}, /not be created/],
    [rule("creation"), { isNew: false }],
    [rule("update"), {}],
    [rule("update"), { isNew: false }, /not be updated/],
    [rule("pull_request"), { isNew: false }, /only through pull requests/],
    [rule("required_status_checks"), {}, /checks must pass/],
    [rule("required_status_checks", { do_not_enforce_on_create: true }), {}],
    [rule("required_signatures"), {}],
    [rule("required_signatures"), { sign: false }, /`commits.sign` is false/],
    [rule("branch_name_pattern", regex("^cody", true)), {}, /must not match `\^cody`/],
    [rule("branch_name_pattern", regex("(?i)^CODY/[[:alpha:]]\\z")), {}],
    [
      rule("commit_author_email_pattern", literal("ends_with", "@acme.example")),
      {},
      /author's address must end with/,
    ],
    [rule("committer_email_pattern", literal("ends_with", "@y")), {}],
    [rule("commit_message_pattern", regex("^X")), { canMeetMessages: false }, /messages must match/],
    [rule("non_fast_forward"), { isNew: false }],
    [rule("one_of_next_year"), {}],
  ])("%j, for a push with %j, objects with %s", async (...[each, fields, objection]) => {
    expect(await objectionOf(each, { ...push, ...fields })).toEqual(
      objection && expect.stringMatching(objection),
    );
  });

  test.each([
    [literal("starts_with", "bots/"), "bots/cody/issue-7"],
    [literal("starts_with", "dev"), "dev/cody/issue-7"],
    [literal("ends_with", "-wip"), "cody/issue-7-wip"],
    [regex("^(release|hotfix|feature)/"), "feature/cody/issue-7"],
    [regex("^topic/[a-z0-9-]+$"), "topic/cody-issue-7"],
    [regex("^[0-9a-z-_]+$"), "cody-issue-7"],
    [regex("^fix/[A-Z]+-\\d+"), "fix/APP-12-cody/issue-7"],
    [regex("^\\d+$"), undefined],
  ])("for names that is %j is met by %s", async (pattern, name) => {
    expect(
      otherBranchNames("cody/issue-7", [pattern], ["main"], "See APP-12").find(
        await compilePatterns([pattern]),
      ),
    ).toBe(name);
  });

  test.each([
    [CONVENTIONAL, "fix: crash on start"],
    [literal("starts_with", "[app]"), "[app] Crash on start"],
    [regex("^[A-Z]+-\\d+:"), "APP-12: Crash on start"],
    [regex("\\(#\\d+\\)"), "Crash on start (#7)"],
    [regex("^:\\w+: "), ":bug: Crash on start"],
    [regex("^(feat|fix)\\(\\w+\\): .+"), "fix(general): Crash on start"],
    [regex("^(feat|fix)\\((api|ui)\\): [a-z]"), "fix(api): crash on start"],
    [regex("^\\w+\\(\\w+/\\w+\\): "), "fix(web/app): Crash on start"],
    [regex("^OPS-\\d"), undefined],
  ])("for messages that is %j is met by %j", async (pattern, subject) => {
    const affixes = subjectAffixes([pattern], {
      request: "See APP-12",
      issue: 7,
      subjects: [":bug: Oops", "OPS-1: Theirs", "feat(web/app): Ours"],
    });
    expect(
      affixes.flatMap((affix) => withAffix("Crash on start", affix)).find(await compilePatterns([pattern])),
    ).toBe(subject);
  });

  test.each([
    ["feat: add it\n\nWhy.", "feat: add it\n\nWhy."],
    ["Add it\n\nWhy.", "fix: add it\n\nWhy."],
    ["42 things\n\nWhy.", "fix: crash\n\n42 things\n\nWhy."],
  ])("changes the message %j to %j", async (message, published) => {
    const messages = {
      patterns: [CONVENTIONAL],
      affix: { before: "fix: ", after: "" },
      fallback: "fix: crash",
    };
    const reword = await rewordingFor(
      { messages },
      { signature: { name: "C", email: "c@x" }, owner: "acme", redact: String },
    );
    expect(reword(message)).toBe(published);
  });
});

const MERGES =
  "git switch -qc side; echo a > a; git add a; git commit -qm 'Add a'; git switch -q -; echo b > b; git add b; git commit -qm 'Add b'; git merge -q --no-edit side";

test("rules on names, messages and history are met, and the pull request is still known as the familiar's", async () => {
  const rules = [
    rule("branch_name_pattern", regex("^(feature|fix)/")),
    rule("commit_message_pattern", CONVENTIONAL),
    rule("required_linear_history"),
  ];
  const stage = await startStage({
    harness: `grep -q 'must match' ../session/instructions.md; ${MERGES}; finish Done`,
    repo: { rulesets: [everywhere(...rules)] },
    config: { policy: { commits: { sign_off: true } } },
  });
  await stage.assigned();
  const [pull] = stage.pulls();
  expect(pull.pull.head).toBe("fix/cody/issue-1-fix-the-thing");
  const log = await stage.git("log", "--format=%an <%ae>%n%B", `main..${pull.pull.head}`);
  expect(log).toMatch(/^(Cody <.*>)\nfix: add [ab]\n+Add [ab]\n[\s\S]*Signed-off-by: \1\n$/);
  expect(await stage.git("ls-tree", "--name-only", pull.pull.head)).toBe("README.md\na\nb");

  await stage.alice.push({ c: "c" });
  await stage.setHarness("git merge -q --no-edit origin/main; finish Merged");
  await stage.alice.review(pull, { body: "Bring it up to date" });
  await stage.settled();
  expect(statusOn(pull)).toMatch(/rules allow no merge commit/);
});

test("a rule that cannot be met is named before any harness starts, unless the App may bypass it", async () => {
  const ruleset = everywhere(rule("creation"));
  const stage = await startStage({ repo: { rulesets: [ruleset] } });
  const issue = await stage.assigned();
  expect(statusOn(issue)).toMatch(
    /failed.*rules forbid a push to the branch `cody\/issue-1.*may not be created/,
  );
  expect((await stage.runsOn(issue))[0].inputs).toBeNull();

  await stage.ask(issue, "@cody why?");
  expect(said(issue)[1]).toMatch(/not published[\s\S]*may not be created[\s\S]*\+fixed/);
  ruleset.isBypassed = true;
  expect(statusOn(await stage.assigned())).toContain("Cody opened");
});

describe("signed commits", () => {
  const SIGNED = [everywhere(rule("required_signatures"))];
  const refsOf = (stage) => stage.git("for-each-ref", "--format=%(refname)", "refs/familiard");

  test("keep modes, links and merges, and are made once although every write fails once after it took effect", async () => {
    const stage = await startStage({
      harness: `${MERGES}; chmod +x a; ln -s a link; git add -A; git commit -qsm 'Link it'; finish Done`,
      repo: { rulesets: SIGNED },
    });
    for (const write of [/POST .*git\/commits/, /PATCH .*git\/refs/, /DELETE .*git\/refs/])
      stage.fail(write, { after: true });
    let pushes = 0;
    stage.github.interceptors.push(async ({ method, path }, proceed) => {
      const response = await proceed();
      const isOnBranch =
        method === "POST" && path.endsWith("git-receive-pack") && (await stage.branches()).length > 1;
      return isOnBranch && pushes++ === 0 ? new Response("", { status: 502 }) : response;
    });
    expect(statusOn(await stage.assigned())).toContain("Cody opened");

    const [{ pull }] = stage.pulls();
    const commits = await stage.git("log", "--format=raw", `main..${pull.head}`);
    expect([/^commit /gm, /^parent /gm, /^gpgsig /gm].map((line) => commits.match(line).length)).toEqual([
      4, 5, 4,
    ]);
    expect(commits).toMatch(/author (familiard-demo\[bot\] <.*>)[\s\S]*Signed-off-by: \1/);
    expect(await stage.git("ls-tree", pull.head)).toMatch(/100755 .*\ta\n.*\n120000 .*\tlink/);
    expect([pushes, (await stage.branches()).length, await refsOf(stage)]).toEqual([1, 2, ""]);
  });

  test("move a branch only from where it was, even if it was reset to an older commit meanwhile", async () => {
    const stage = await startStage({ config: { policy: { commits: { sign: true } } } });
    const pull = await stage.openPull();
    await stage.alice.push({ purged: "x" }, pull);
    let hasReset = false;
    stage.github.interceptors.push(async ({ path }, proceed) => {
      if (path.endsWith("/git/commits") && !hasReset)
        await stage.git("branch", "--force", "feature", "feature^");
      hasReset ||= path.endsWith("/git/commits");
      return proceed();
    });
    await stage.ask(pull, "@cody fix it");
    expect(statusOn(pull)).toMatch(/Cody pushed[\s\S]*put on top/);
    expect(await stage.git("ls-tree", "--name-only", "feature")).toBe("README.md\na.txt\nfix.txt");
  });

  test("are asked for by the base's classic protection, and work that GitHub will not sign is held", async () => {
    const rulesets = [{ branches: ["main"], rules: [rule("required_signatures")], isClassic: true }];
    const stage = await startStage({ repo: { rulesets } });
    stage.github.world.signsCommits = false;
    const issue = await stage.assigned();
    expect(statusOn(issue)).toMatch(/did not sign its commits[\s\S]*unsigned[\s\S]*\+fixed/);
    expect([await stage.branches(), await refsOf(stage)]).toEqual([["main"], ""]);

    stage.github.world.signsCommits = true;
    await stage.ask(issue, "@cody release");
    expect(await stage.git("cat-file", "commit", stage.pulls()[0].pull.head)).toContain("gpgsig");
  });
});
