import { connect, createServer } from "node:net";
import { pipeline } from "node:stream/promises";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { command } from "../support/commands.ts";
import { testFolder } from "../support/folders.ts";
import { freePort, startRedis } from "../support/processes.ts";
import { LOGIN, said, setStage, startStage } from "../support/stage.ts";

test.each([
  [
    "in cluster mode",
    async () => ["--cluster-enabled", "yes", "--cluster-port", await freePort()],
    "cluster mode off",
  ],
  ["that is a replica", async () => ["--replicaof", "127.0.0.1", await freePort()], "the primary's address"],
])("a Redis %s is refused at the start, and doctor names the fix", async (_, settings, fix) => {
  const stage = await setStage();
  const { url } = await startRedis(stage.folder, ...(await settings()));
  const options = { cwd: stage.folder, env: { ...stage.variables, REDIS_URL: url } };
  expect(await command(["serve"], options)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(fix),
  });
  expect((await command(["doctor"], options)).stdout).toMatch(new RegExp(`FAIL +Redis .*${fix}`));
});

test("after a failover, whose old primary keeps its connections, a run under way and the next both finish", async () => {
  const portOf = ({ url }) => new URL(url).port;
  const first = await startRedis(await testFolder(), "--repl-diskless-sync-delay", "0");
  const second = await startRedis(await testFolder(), "--replicaof", "127.0.0.1", portOf(first));
  const [old, promoted] = [first, second].map(({ url }) => new Redis(url).on("error", () => {}));
  for (const redis of [old, promoted]) onTestFinished(() => redis.disconnect());
  await expect.poll(() => promoted.info("replication")).toContain("master_link_status:up");

  // As a managed Redis's name does, this leads each new connection to the present primary.
  let primary = first;
  const name = createServer((client) =>
    pipeline(client, connect(portOf(primary), "127.0.0.1"), client).catch(() => {}),
  );
  const port = await freePort();
  name.listen(port, "127.0.0.1").unref();
  const stage = await startStage({
    harness: "echo x > x; pause; finish Done",
    variables: () => ({ REDIS_URL: `redis://127.0.0.1:${port}` }),
  });
  const underWay = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await stage.setHarness("echo x > x; finish Done");

  // This pauses writes until the replica has them all, and then swaps the two.
  await old.call("FAILOVER");
  await expect.poll(() => promoted.info("replication")).toContain("role:master");
  primary = second;
  resume();
  await expect.poll(() => said(underWay).join()).toContain("Cody opened");
  const next = await stage.alice.openIssue({ title: "Next", assignees: [LOGIN] });
  await expect.poll(() => said(next).join()).toContain("Cody opened");
  expect(stage.pulls()).toHaveLength(2);
});
