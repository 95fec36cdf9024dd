import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readChunks, readLines, Throttle } from "../src/sandbox/output.ts";
import { runProcess } from "../src/sandbox/process.ts";

const NEVER = new Promise(() => {});
const CHUNK = 64 * 1024;

function freezeClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "performance"] });
  onTestFinished(() => vi.useRealTimers());
}

describe("a flood of output", () => {
  test.each([
    ["short lines", readLines, "y\n".repeat(CHUNK / 2), 1],
    ["one endless line", readLines, "y".repeat(CHUNK), 17 * 22],
    ["large chunks", readChunks, "y\n".repeat(CHUNK / 2), 17 * 22],
    ["tiny chunks", readChunks, "y", 17 * 22],
  ])("in %s is read at a bounded rate", async (_, read, chunk, chunksInOneSecond) => {
    freezeClock();
    let chunks = 0;
    const endless = {
      async *setEncoding() {
        for (;;) {
          chunks += 1;
          yield chunk;
        }
      },
    };
    let calls = 0;
    read(endless, new Throttle(NEVER), () => calls++);
    await vi.advanceTimersByTimeAsync(1000);
    expect(chunks).toBeGreaterThan(chunksInOneSecond / 2);
    expect(chunks).toBeLessThanOrEqual(chunksInOneSecond);
    expect(calls).toBeLessThanOrEqual(500 * 22);
  });

  test("is read without a pause once its process has exited", async () => {
    freezeClock();
    let lines = 0;
    await readLines(Readable.from(["y\n".repeat(5000)]), new Throttle(Promise.resolve()), () => lines++);
    expect(lines).toBe(5000);
  });
});

describe("a throttled process", () => {
  const run = (script, io) =>
    runProcess(
      { argv: ["/bin/sh", "-c", script], env: { PATH: process.env.PATH }, cwd: "/" },
      { deadline: Date.now() + 60_000, ...io },
    );

  test("loses no line, and keeps the end of its standard error", async () => {
    const lines = [];
    const exit = await run("seq 20000; seq 300000 >&2; printf last", { stdout: (line) => lines.push(line) });
    expect(lines).toEqual([...Array.from({ length: 20_000 }, (_, index) => `${index + 1}`), "last"]);
    expect(exit).toMatchObject({ code: 0, output: expect.stringMatching(/\n299999\n300000\n$/) });
  });

  test("can still be cancelled", async () => {
    const controller = new AbortController();
    let lines = 0;
    const stdout = () => ++lines === 2000 && controller.abort(new Error("Cancelled"));
    await expect(run("yes", { stdout, signal: controller.signal })).rejects.toThrow("Cancelled");
  });
});
