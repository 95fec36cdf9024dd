import { expect, test } from "vitest";
import { ROOT, start } from "../support/processes.ts";

test("a small chaos run loses and repeats nothing", { timeout: 240_000 }, async () => {
  const { all, exitCode } = await start(process.execPath, [
    `${ROOT}bench/chaos.mjs`,
    "--deliveries=30",
    "--kills=4",
    "--restarts=1",
    "--fills=1",
    "--outages=1",
    "--hangs=1",
  ]);
  expect(all).toMatch(/Lost: 0\. Duplicated: 0\./);
  expect(all).toMatch(/Of the [1-9]\d* that saved work/);
  expect(exitCode).toBe(0);
});
