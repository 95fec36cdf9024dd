// What familiard itself finds out about a change: whether its tests fail without it, and what another familiar thinks.

import { expect, test } from "vitest";
import { pullRequestText } from "../../src/publish/render/pull-request.ts";
import { solveWith } from "../support/runner.ts";
import { request } from "../support/runs.ts";
import { needsSandbox, startStage, statusOn } from "../support/stage.ts";

const VERIFY = 'for each in *.test.sh; do sh -e "$each" || exit 1; done';
const FILES = { answer: "41\n", "old.test.sh": "test -s answer\n" };
const FIX = "echo 42 > answer; echo 'echo wanted 42; grep -q 42 answer' > new.test.sh";

test.each([
  [
    "fail without it",
    FIX,
    {},
    /counts as one test[\s\S]*\*\*Proven:[\s\S]*<details>[\s\S]*wanted 42/,
    "proven",
  ],
  ["pass anyway", "echo 42 > answer; echo true > new.test.sh", {}, /\*\*Not proven:/, "unproven"],
  [
    "are deleted",
    "echo 42 > answer; git rm -q spare.test.sh",
    { "spare.test.sh": "true" },
    /no longer runs.*spare[\s\S]*No tests:/,
    "no_tests",
  ],
  [
    "fail on a base that fails by itself",
    FIX,
    { "old.test.sh": "grep -q 42 answer" },
    /Not known.*base by itself/,
    "unknown",
  ],
  [
    "fail, as the base's do",
    "echo 43 > answer",
    { "old.test.sh": "false" },
    /Without this change.* fails too/,
    undefined,
  ],
  [
    "fail only with it",
    ": > answer; rm a.test.sh",
    { "a.test.sh": "" },
    /no longer runs[\s\S]*Without this change.*that passes/,
    undefined,
  ],
])("a change whose tests %s says so, whatever its harness claims", async (_, work, files, shown, verdict) => {
  const claim = '{"proof":{"verdict":"proven"},"onBase":{"failing":[]},"secondOpinion":{"by":"Nobody"}}';
  const outcome = await solveWith({
    harness: `${work}; report '${claim}'; finish '**Proven:** it is.' '${claim}'`,
    repo: { files: { ...FILES, ...files } },
    config: { policy: { verify: [VERIFY] } },
  });
  const { body } = pullRequestText({ ...request(), outcome }, { name: "Cody" }, { head: "abc" });
  expect([outcome.proof?.verdict, outcome.secondOpinion], outcome.told).toEqual([verdict, undefined]);
  expect(body).toMatch(shown);
  expect(body).toContain("_The harness says:_ **Proven:** it is.");
});

test("a proof that hangs ends with its own time, and fails nothing", async () => {
  const { told, verification } = await solveWith({
    harness: "echo 42 > answer; echo 'grep -q 42 answer || sleep 600' > new.test.sh; finish Done",
    repo: { files: FILES },
    config: { policy: { verify: [VERIFY], limits: { verify_timeout: "8s" } } },
  });
  expect(verification.kind).toBe("passed");
  expect(told).toMatch(/Not known.*do not end in time/);
});

const finding = (severity, title) => ({ severity, file: "answer", line: 1, title });

/** Cody does `work`, and Nova `review`. */
function withReviewer(work, review) {
  const familiar = { harness: "puppet", model: "openai/scripted" };
  return {
    harness: `pause; if grep -q '"id": *"nova"' "$BRIEF"; then ${review}; else ${work}; fi`,
    model: () => ({ say: "Hello" }),
    repo: { files: FILES },
    config: {
      familiars: [
        { ...familiar, id: "cody", display_name: "Cody", login: "cody-familiar", reviewer: "nova" },
        { ...familiar, id: "nova", display_name: "Nova" },
      ],
    },
  };
}

test("a reviewer's findings get one round of repair, and neither familiar can change what the other made", async () => {
  const report = (...findings) => `report '${JSON.stringify({ findings })}'`;
  const stage = await startStage(
    withReviewer(
      `if grep -q 41 answer; then echo 43 > answer; else grep -rq 'Off by one' ../session; echo 42 > answer; fi; ${report()}; finish 'No findings.'`,
      `if grep -q 43 answer; then ${report(finding("high", "Off by one"))}; else ${report(finding("medium", "Unexplained"))}; fi
     echo mine > answer; git commit -qam Mine; finish Read`,
    ),
  );
  const issue = await stage.assigned();
  const [{ body, pull }] = stage.pulls();
  expect(body).toMatch(
    /Second opinion\*\* by Nova: 1 finding got a round of repair.*\n\n- \*\*medium\*\* `answer:1`: Unexplained/,
  );
  expect([await stage.git("show", `${pull.head}:answer`), pull.reviews]).toEqual(["42", []]);
  expect(statusOn(issue)).not.toContain("Second opinion");
  const rows = await stage.store().spending.during(new Date().toISOString().slice(0, 7));
  expect(Object.fromEntries(rows.map(({ familiar, requests }) => [familiar, requests]))).toEqual({
    cody: 2,
    nova: 2,
  });
  expect((await stage.runsOn(issue))[0].outcome.usage.requests).toBe(4);
});

test.each([
  ["fails", "exit 1"],
  ["cannot be read", `report '{"findings":[{"title":"No file"}]}'; finish Bad`],
])("work whose review %s is kept, and says so", async (_, review) => {
  expect(await solveWith(withReviewer("echo 42 > answer; finish Done", review))).toMatchObject({
    status: "done",
    hasWork: true,
    told: expect.stringContaining("No second opinion: the review by Nova did not finish."),
  });
});

test("a host that the reviewer was refused is named", async (context) => {
  needsSandbox(context);
  const review = "git ls-remote https://wiki.example/notes.git || true; finish Read";
  const { told } = await solveWith(withReviewer("echo 42 > answer; finish Done", review));
  expect(told).toContain("Blocked: `wiki.example");
});

test("a setup that fails for a manifest among the tests proves nothing", async () => {
  const { proof } = await solveWith({
    harness: "echo 2 | tee e2e/package.json package-lock.json; finish Done",
    repo: { files: { "e2e/package.json": "1\n", "package-lock.json": "1\n" } },
    config: { policy: { setup: ["cmp e2e/package.json package-lock.json"], verify: ["true"] } },
  });
  expect(proof).toMatchObject({ verdict: "unknown", reason: expect.stringContaining("install fails") });
});
