import { describe, expect, test } from "vitest";
import { solveWith, startRunner } from "./support/runner.ts";
import { startStage, statusOn } from "./support/stage.ts";

const FAILED = '{"status":"failure","exit_reason":"test_failure"}';

const editReadme = ({ outputs }) =>
  outputs.length === 0
    ? { run: "echo 'Now with docs.' >> README.md; echo did-it" }
    : { say: `Saw ${/did-it/.exec(outputs[0])}.` };
const outOfCredit = () =>
  Response.json({ error: { message: "Your credit balance is too low" } }, { status: 400 });

describe("a contract runtime", () => {
  test.each([
    ["writes no result", "echo 'oh dear' >&2", /wrote no result file[\s\S]*oh dear/],
    ["writes something other than JSON", 'echo "{" > "$RESULT"', /result file is invalid: .*JSON/],
    [
      "writes a result against the schema",
      `finish x '{"status":"great"}'`,
      /result file is invalid: .*\/status must be/,
    ],
    ["writes a result that is too large", 'head -c 9000000 /dev/zero > "$RESULT"', /larger than 8 MB/],
    [
      "leaves a link as its result",
      'finish x; mv "$RESULT" "$RESULT.real"; ln -s result.json.real "$RESULT"',
      /it is a link/,
    ],
    ["leaves a pipe as its result", 'mkfifo "$RESULT"', /not an ordinary file/],
    ["gives up", `finish 'Too hard.' '${FAILED}'; exit 1`, /Too hard\.[\s\S]*gave up \(test failure\)/],
    ["says success but exits 1", "finish Fine; exit 1", /gave up/],
    ["says failure but exits 0", `finish x '${FAILED}'`, /gave up/],
    ["exits with a code of its own", "finish x; echo boom; exit 42", /exited with code 42\.\s+boom/],
    [
      "destroys its repository",
      "rm -rf .git; finish x",
      /work could not be collected[\s\S]*not a git repository/,
    ],
  ])("that %s fails once, with the cause", async (_, script, cause) => {
    let starts = 0;
    const model = () => ({ say: String(++starts) });
    const { status, told } = await solveWith({ harness: `pause; echo x > x; ${script}`, model });
    expect([status, starts]).toEqual(["failed", 1]);
    expect(told).toMatch(cause);
  });

  test.each([
    ["exits 2", "exit 2", "exited with code 2"],
    ["is killed by a signal", "kill -SEGV $$", "killed by SIGSEGV"],
  ])("that %s is tried twice more, each time on a clean checkout", async (_, script, cause) => {
    let starts = 0;
    const { told } = await solveWith({
      harness: `test ! -e x; touch x; pause; ${script}`,
      model: () => ({ say: String(++starts) }),
    });
    expect(told).toContain(`${cause}. It was tried 3 times.`);
    expect(starts).toBe(3);
  });

  test("that does better the second time succeeds", async () => {
    const stage = await startRunner({ harness: "pause; exit 2" });
    const outcome = stage.solve();
    const resume = await stage.paused();
    await stage.setHarness("echo x > x; finish Done");
    resume();
    expect(await outcome).toMatchObject({ status: "done", hasWork: true });
  });

  test("that exits 3 asks its question, and its work so far is shown", async () => {
    const stage = await startStage({
      harness: `echo half > x; finish 'Tabs or spaces?' '{"status":"needs_input","exit_reason":"ambiguous_spec"}'; exit 3`,
    });
    expect(statusOn(await stage.assigned())).toMatch(/has a question[\s\S]*\+half[\s\S]*Tabs or spaces\?/);
    expect(stage.pulls()).toEqual([]);
  });

  test("that did part of the task says so, and fields of its own are ignored", async () => {
    const stage = await startStage({
      harness: `echo x > x; finish Half '{"status":"partial","mood":"fine"}'`,
      config: { policy: { draft: false } },
    });
    await stage.assigned();
    expect(stage.pulls()).toMatchObject([
      { pull: { draft: true }, body: expect.stringContaining("only part of the task") },
    ]);
  });

  test("that hangs is stopped at the time limit, not retried, and its work is kept", async () => {
    const runner = await startRunner({
      harness: "echo half >> x; trap '' TERM; sleep 600",
      config: { policy: { limits: { timeout: "5s" } } },
    });
    expect(await runner.solve()).toMatchObject({
      status: "failed",
      isAtLimit: true,
      cause: expect.stringContaining("time limit of 5s. It is `limits.timeout` in the policy."),
    });
    expect(await runner.git("show", "work:x")).toBe("half");
  });

  test("that says success after an API error is reported as failed, with the cause", async () => {
    const outcome = await solveWith({ harness: "echo x > x; pause; finish 'All good'", model: outOfCredit });
    expect(outcome.status).toBe("failed");
    expect(outcome.told).toContain("HTTP 400: Your credit balance is too low");
  });

  test("that gets past an API error succeeds", async () => {
    const answers = [Response.json({ error: { message: "Bad request" } }, { status: 400 }), { say: "Fine" }];
    const outcome = await solveWith({ harness: "pause; pause; finish Done", model: () => answers.shift() });
    expect(outcome.status).toBe("done");
  });

  test("needs no model", async () => {
    expect(await solveWith({ familiar: { model: undefined } })).toMatchObject({
      status: "done",
      hasWork: true,
    });
  });
});

test.each(["openai", "anthropic"])("the example runtime does a task over the %s API", async (provider) => {
  const familiar = { harness: "example", model: `${provider}/scripted` };
  const stage = await startRunner({ familiar, model: editReadme });
  expect((await stage.solve()).text).toContain("Saw did-it.");
  expect(await stage.git("diff", "--name-only", "main", "work")).toBe("README.md");
  expect(await stage.git("show", "work:README.md")).toBe("# app\nNow with docs.");
});

test("a request that the gateway refuses is not blamed on the provider", async () => {
  const body = JSON.stringify({
    messages: [{ role: "user", content: [{ type: "file", file_id: "file-1" }] }],
  });
  const harness = `node -e 'fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body: process.argv[1] })' '${body}'; finish Done`;
  expect(await solveWith({ harness })).toMatchObject({
    status: "failed",
    cause: "familiard refused the harness's last request to the model.",
  });
});
