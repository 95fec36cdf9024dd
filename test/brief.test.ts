import { Ajv2020 } from "ajv/dist/2020.js";
import { describe, expect, test } from "vitest";
import { faultOf } from "../src/brief/validate.ts";
import { readContract } from "../src/host/contracts.ts";
import { createRedactor } from "../src/text/redactor.ts";
import { startStage, statusOn } from "./support/stage.ts";

const TOKEN = `ghp_${"a1B2".repeat(9)}`;

const brief = {
  contract_version: "2",
  trigger: "issue_assigned",
  repo: { owner: "acme", name: "app", clone_url: "https://github.com/acme/app.git", default_branch: "main" },
  task: { kind: "fix_issue", issue_number: 1, issue_title: "Bug", issue_body: "" },
  familiar: { id: "cody", display_name: "Cody", skills: [] },
  workspace: { root: "/workspace" },
};
const cloning = (clone_url) => ({ repo: { ...brief.repo, clone_url } });

describe("a brief", () => {
  const fault = (changes) => faultOf({ ...brief, ...changes }, createRedactor(["our-own-secret"]));

  test("that keeps to the contract has no fault", () => {
    expect(fault({})).toBeUndefined();
    expect(
      fault({ review_context: { kind: null, files: [{ filename: "a" }] }, memory_policy: null }),
    ).toBeUndefined();
  });

  test.each([
    [{ contract_version: "1" }, "/contract_version"],
    [{ auth: {} }, "/auth is not a known field"],
    [{ task: { ...brief.task, issue_body: null } }, "/task/issue_body must be string"],
    [cloning("https://x:y@github.com/acme/app.git"), "/repo/clone_url"],
    [cloning("https://github.com/acme/my app"), "not a URI"],
    [cloning("file:///srv/app.git"), "https"],
    [cloning("http://github.com/acme/app.git"), "https"],
    [cloning("https://github.com/acme/app.git?token=abc"), "query"],
    [{ trigger: "issue_mention" }, "does not go with"],
    [{ task: { ...brief.task, issue_body: `a\n${TOKEN}` } }, "credential"],
    [{ familiar: { ...brief.familiar, skills: ["our-own-secret"] } }, "credential"],
  ])("with %j is refused", (changes, reason) => {
    expect(fault(changes)).toContain(reason);
  });

  test("is told only the mistakes of its own kind of task", () => {
    expect(fault({ task: { ...brief.task, issue_number: "1" } })).toBe("/task/issue_number must be integer");
  });

  test("that is refused never reaches a harness", async () => {
    let starts = 0;
    const stage = await startStage({
      harness: "pause; finish Done",
      model: () => ({ say: String(++starts) }),
      familiar: { skills: [TOKEN] },
    });
    expect(statusOn(await stage.assigned())).toContain(
      "The session brief is invalid, so no harness was started",
    );
    expect(starts).toBe(0);
  });

  test("never holds a token that was pasted into the issue, and nor does what is published", async () => {
    const stage = await startStage({
      harness: `cat "$(dirname "$BRIEF")"/* > seen; finish "Found ghs_12_${"ab-c.d".repeat(85)}e!"`,
    });
    await stage.assigned({
      title: `Leaked ${TOKEN}`,
      body: `I ran GH_TOKEN=${TOKEN} with ${stage.variables.MODEL_KEY}`,
    });

    const [{ title, body, pull }] = stage.pulls();
    expect([title, pull.head]).toEqual(["Leaked [redacted]", "cody/issue-1-leaked-redacted"]);
    expect(body).toContain("Found [redacted]!");
    const commit = await stage.git("show", pull.head);
    expect(commit).toContain('"issue_body": "I ran GH_TOKEN=[redacted] with [redacted]"');
    expect(commit).not.toContain(TOKEN);
  });
});

describe("a result", () => {
  const isResult = new Ajv2020().compile(readContract("result"));
  const review = {
    mode: "none",
    evidence_status: "not_applicable",
    reviewed_files: [],
    supporting_files: [],
    findings: [],
    tests_run: [],
    no_findings_reason: null,
    limitations: [],
  };
  const result = {
    contract_version: "2",
    status: "success",
    commits: [],
    files_changed: [],
    summary: "",
    pr_body: "",
    review,
  };
  const reviewing = (evidence_status, reviewed_files) => ({
    review: { ...review, mode: "pull_request", evidence_status, reviewed_files },
  });

  test.each([
    [{}, true],
    [{ exit_reason: "infra_error" }, false],
    [{ status: "partial" }, true],
    [{ status: "failure" }, false],
    [{ status: "needs_input", exit_reason: null }, false],
    [{ status: "needs_input", exit_reason: "ambiguous_spec" }, true],
    [{ review: { ...review, evidence_status: "complete" } }, false],
    [reviewing("complete", ["a"]), true],
    [reviewing("complete", []), false],
    [reviewing("missing", []), true],
    [reviewing("not_applicable", ["a"]), false],
    [{ memory_used: { enabled: true, proposed: [{ key: "k", summary: "s", scope: "repo" }] } }, false],
  ])("with %j is valid: %s", (changes, isValid) => {
    expect(isResult({ ...result, ...changes })).toBe(isValid);
  });
});
