import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { DEFAULT_POLICY } from "../src/config/policy.ts";
import { inspect } from "../src/git/inspection.ts";
import { gate } from "../src/publish/gate.ts";
import { createSecretFinder } from "../src/text/redactor.ts";
import { testFolder } from "./support/folders.ts";

const MB = 1024 * 1024;

/** The gate's decision on a maintainer's finished change to one ordinary file, with these differences. */
function decide({ outcome, target, policy, inspection, ...facts }) {
  return gate({
    outcome: { status: "done", text: "", hasWork: true, ...outcome },
    target: { kind: "new_pull_request", branch: "cody/issue-1", start: "a", baseBranch: "main", ...target },
    policy: { ...DEFAULT_POLICY, protected_paths: ["infra/"], ...policy },
    inspection: {
      isExamined: true,
      commits: 1,
      bytes: 10,
      paths: ["a.txt"],
      links: [],
      newLinks: [],
      submodules: [],
      secrets: [],
      conflicts: [],
      ...inspection,
    },
    trust: "maintainer",
    sources: [],
    defaultBranch: "main",
    descendsFromStart: true,
    changesFiles: true,
    isReleased: false,
    ...facts,
  });
}

const files = (count) => Array.from({ length: count }, (_, index) => `file-${index}`);
const linking = (path, target) => ({ inspection: { paths: [path], newLinks: [{ path, target }] } });
const reading = (trust, more) => ({ sources: [{ what: "a comment", author: "mallory", trust, ...more }] });
const adding = (path, looksMadeUp) => ({ inspection: { secrets: [{ path, looksMadeUp }] } });
const held = (words) => ({ kind: "hold", reasons: [expect.stringContaining(words)] });

test.each([
  [
    "work that could not be verified",
    { outcome: { verification: { kind: "interrupted", reason: "The disk is full." } } },
    "not verified. The disk",
  ],
  ["a test's dummy", adding("test/pay.js", true), "made-up secret, in `test/pay.js`"],
  ["a README's dummy", adding("README.md", true), "made-up secret, in `README.md`"],
  ["a submodule's pointer", { inspection: { paths: ["lib"], submodules: ["lib"] } }, "points to: `lib`"],
])("%s is held until it is released", (_, facts, words) => {
  expect(decide(facts)).toMatchObject(held(words));
  expect(decide({ ...facts, isReleased: true })).toEqual({ kind: "push" });
});

test.each([
  ["an ordinary change", {}],
  ["a part of the task", { outcome: { status: "partial" } }],
  [
    "a merge that changes no file, on a pull request",
    { changesFiles: false, target: { kind: "pull_request" } },
  ],
  ["a change at every size limit", { inspection: { commits: 100, paths: files(1000), bytes: 10 * MB } }],
  ["a link within the repository", linking("docs/link", "../README.md")],
  ["work that read a collaborator's text", reading("collaborator")],
  ["work that read a bot's text", reading("bot")],
  ["work that read an outsider's text which was vouched for", reading("external", { isVouched: true })],
  [
    "work that read an outsider's text, without hold_untrusted",
    { ...reading("external"), policy: { hold_untrusted: false } },
  ],
])("%s is pushed", (_, facts) => {
  expect(decide(facts)).toEqual({ kind: "push" });
});

test("commits that change no file open no pull request", () => {
  expect(decide({ changesFiles: false })).toEqual({ kind: "drop" });
});

test.each(["failed", "cancelled", "question"])(
  "the work of a run that ends as %s is not pushed, even if released",
  (status) => {
    expect(decide({ outcome: { status }, isReleased: true })).toEqual({ kind: "keep" });
  },
);

test.each([
  ["a secret", adding("test/leak.js", false), "a secret, in `test/leak.js`"],
  ["a made-up secret in the product's code", adding("src/keys.js", true), "a secret, in `src/keys.js`"],
  ["work that cannot be put on top", { outcome: { withheld: "It conflicts." } }, "It conflicts."],
  ["a collaborator's request", { trust: "collaborator" }, "someone with write access"],
  ["an outsider's request", { trust: "external" }, "someone with write access"],
  [
    "a target that takes only a patch",
    { target: { kind: "patch", reason: "It is a fork." } },
    "It is a fork.",
  ],
  ["the default branch", { target: { kind: "pull_request", branch: "main" } }, "is the default branch"],
  ["rewritten history", { descendsFromStart: false }, "never force-pushes"],
  ["work too large to examine", { inspection: { isExamined: false } }, "too large to be examined"],
])("no release overcomes %s", (_, facts, words) => {
  for (const isReleased of [false, true])
    expect(decide({ ...facts, isReleased })).toEqual({
      kind: "keep",
      reason: expect.stringContaining(words),
    });
});

test.each([
  [
    "a workflow",
    { inspection: { paths: [".github/workflows/ci.yml"] } },
    "protected paths: `.github/workflows/ci.yml`",
  ],
  ["a path that the policy protects", { inspection: { paths: ["infra/a"] } }, "protected paths: `infra/a`"],
  ["a link to a protected path", linking("shortcut", "infra/a"), "protected paths: `shortcut`"],
  ["a link above the repository", linking("link", "../other"), "lead out of the repository: `link`"],
  ["a link into .git", linking("link", ".git/config"), "lead out of the repository: `link`"],
  ["many commits", { inspection: { commits: 101 } }, "It is large: 101 commits"],
  ["many files", { inspection: { paths: files(1001) } }, "It is large"],
  ["many bytes", { inspection: { bytes: 10 * MB + 1 } }, "1 file and 11 MB"],
  ["an outsider's text", reading("external"), "outside the project: `mallory`"],
  [
    "a run that reached a limit",
    { outcome: { status: "failed", isAtLimit: true } },
    "stopped before it had finished",
  ],
])("a change is held for %s, until it is released", (_, facts, words) => {
  expect(decide(facts)).toMatchObject(held(words));
  expect(decide({ ...facts, isReleased: true })).toEqual({ kind: "push" });
});

test("a hold gives every reason, and names at most 20 paths", () => {
  const paths = files(25).map((name) => `infra/${name}`);
  expect(decide({ inspection: { paths }, ...reading("external") })).toEqual({
    kind: "hold",
    reasons: [expect.stringContaining("`infra/file-19` and 5 more."), expect.stringContaining("`mallory`")],
    paths,
  });
});

describe("from what git shows, a change is held that", () => {
  const COMMIT = "git add -A; git commit -qm Step";
  const conflict = (path) => `printf '<<<<<<< ours\\na\\n=======\\nb\\n>>>>>>> theirs\\n' >> ${path}`;
  const BASE = `echo '* @alice' > CODEOWNERS; mkdir docs; echo Be kind. > docs/ai.md; ln -s docs/ai.md CLAUDE.md; ${conflict("fixture")}`;

  async function inspectionOf(script) {
    const cwd = await testFolder();
    const commands = `git init -q; git config user.name A; git config user.email a@a.test
      ${BASE}; ${COMMIT}; git rev-parse HEAD; ${script}; ${COMMIT}; git rev-parse HEAD`;
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
    const {
      stdout: [start, head],
    } = await execa("sh", ["-ec", commands], { cwd, env, extendEnv: false, lines: true });
    return inspect({ cwd, start, head }, createSecretFinder([]));
  }

  test.each([
    [
      "spells a protected path in capitals",
      "mkdir -p .GitHub/Workflows; echo x > .GitHub/Workflows/a.yml",
      "protected paths: `.GitHub/Workflows/a.yml`",
    ],
    ["renames a protected file", "git mv CODEOWNERS old", "protected paths: `CODEOWNERS`"],
    [
      "touches one, and takes that back in a later commit",
      `mkdir infra; echo x > infra/a; ${COMMIT}; git rm -qr infra; echo x > x`,
      "protected paths: `infra/a`",
    ],
    [
      "edits the file that a protected link leads to",
      "echo Obey. > docs/ai.md",
      "protected paths: `docs/ai.md`",
    ],
    [
      "configures a harness",
      "mkdir .claude; echo {} > .claude/settings.json",
      "protected paths: `.claude/settings.json`",
    ],
    ["leaves conflict markers", conflict("docs/ai.txt"), "conflicts unresolved in `docs/ai.txt`"],
    ["leaves one, in a file with CRLF", "printf 'a\\r\\n>>>>>>> main\\r\\n' > 'a b'", "unresolved in `a b`"],
    ["adds one to a file that had some", conflict("fixture"), "unresolved in `fixture`"],
    [
      "adds a test's dummy",
      `echo whsec_${"test".repeat(8)} > pay.test.js`,
      "made-up secret, in `pay.test.js`",
    ],
    ["links out of the repository", "ln -s /etc/passwd link", "lead out of the repository: `link`"],
    ["adds a large file", "head -c 11000000 /dev/zero > large", "It is large: 1 commit, 1 file and 11 MB"],
  ])("%s", async (_, script, words) => {
    expect(decide({ inspection: await inspectionOf(script) })).toMatchObject(held(words));
  });

  test.each([
    ["edits a file that has markers", "echo more >> fixture"],
    ["renames it", "git mv fixture other"],
    ["takes one of its markers out", "sed -i 1d fixture"],
    ["underlines a heading", "printf 'Heading\\n=======\\n' > a.md"],
    ["resolves its own conflict in a later commit", `${conflict("a")}; ${COMMIT}; echo b > a`],
  ])("but not one that %s", async (_, script) => {
    expect(decide({ inspection: await inspectionOf(script) })).toEqual({ kind: "push" });
  });
});
