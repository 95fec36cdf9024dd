import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { command } from "../support/commands.ts";
import { familiard } from "../support/processes.ts";
import { emptyDatabase } from "../support/shared.ts";
import { said, startStage, statusOn } from "../support/stage.ts";

const HELD = "echo x > AGENTS.md; head -c 2500000 /dev/urandom > large; finish Done";

test("a server that is restored elsewhere releases held work, finishes what was under way, and has its memory and audit log", async () => {
  // From the private Redis and files, to a shared Redis that holds the blobs too.
  const stage = await startStage({
    harness: HELD,
    privateRedis: true,
    config: { policy: { memory: { enabled: true } } },
  });
  const held = await stage.assigned();
  const notes = await stage.alice.openIssue({ title: "Notes" });
  await stage.ask(notes, "@cody remember: Tests run with make check.");
  await command(["memory", "add", "familiar/cody/style", "One\u2028line"], {
    cwd: stage.folder,
    env: stage.variables,
  });
  await stage.setHarness("pause; finish Never");
  const running = await stage.assigned({ wait: false });
  await stage.paused();
  await expect.poll(() => said(running)).toHaveLength(1);

  const old = { cwd: stage.folder, env: stage.variables };
  const audit = (await command(["audit", "--json"], old)).stdout;
  const backedUp = await command(["backup", "saved"], old);
  expect(backedUp.all).toMatch(
    /^Backed up 2 runs, 3 blobs, 2 entries of memory and \d+ audit events to saved/,
  );
  expect((await stat(join(stage.folder, "saved"))).mode & 0o777).toBe(0o600);
  expect((await command(["restore", "saved"], old)).stderr).toContain("already has runs or memory");
  await stage.stop();

  const moved = { REDIS_URL: await emptyDatabase(), FAMILIARD_DATA_DIR: join(stage.folder, "elsewhere") };
  const fresh = { cwd: stage.folder, env: { ...stage.variables, ...moved } };
  const saved = await readFile(join(stage.folder, "saved"));
  const lines = gunzipSync(saved).toString().trimEnd().split("\n");
  // Node.js 24 would end a line there.
  expect(lines.join()).toMatch(/^[^\u2028]*One\\u2028line[^\u2028]*$/);
  for (const [bytes, cause] of [
    [saved.subarray(0, -100), "unexpected end of file"],
    [gzipSync(lines.slice(0, -1).join("\n")), "not whole"],
    [gzipSync(lines[0].replace('"format":"3"', '"format":"4"')), "A newer familiard"],
    [gzipSync('{"kind":"blob","key":"../../x","bytes":"","isLast":true}'), "it holds something else"],
  ]) {
    await writeFile(join(stage.folder, "broken"), bytes);
    expect(await command(["restore", "broken"], fresh)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(cause),
    });
  }
  // Redis refuses this record, after those before it have been written.
  const refused = { kind: "key", key: "familiard:x", type: "zset", values: ["no score", "x"], isFirst: true };
  await writeFile(
    join(stage.folder, "broken"),
    gzipSync([...lines.slice(0, -1), JSON.stringify(refused), lines.at(-1)].join("\n")),
  );
  expect((await command(["restore", "broken"], fresh)).exitCode).toBe(1);
  expect((await command(["runs", "list"], fresh)).stderr).toContain(
    "A restore into this store has not finished",
  );
  expect(
    (
      await command(["backup", "saved"], {
        ...fresh,
        env: { ...fresh.env, REDIS_URL: await emptyDatabase() },
      })
    ).stderr,
  ).toContain("The store is empty");

  expect((await familiard(["restore", "-"], { ...fresh, input: saved })).all).toContain(
    "Restored 2 runs, 3 blobs",
  );
  expect((await command(["audit", "--json"], fresh)).stdout).toBe(audit);
  expect((await command(["runs", "list", "--state", "held"], fresh)).stdout).toContain("acme/app#1");

  await stage.setHarness("echo x > x; finish Done");
  await stage.start(moved);
  await stage.settled();
  expect(statusOn(running)).toContain("Cody opened");
  await stage.ask(held, "@cody release");
  expect(await stage.git("cat-file", "-s", `${stage.pulls()[1].pull.head}:large`)).toBe("2500000");
  await stage.ask(notes, "@cody memory");
  expect(said(notes).at(-1)).toContain("Tests run with make check.");
});

test("a backup names a blob that is damaged, and still has the rest", async () => {
  const stage = await startStage({ harness: "echo x > AGENTS.md; finish Done", privateRedis: true });
  const [{ id }] = await stage.runsOn(await stage.assigned());
  const blobs = join(stage.variables.FAMILIARD_DATA_DIR, "blobs");
  await writeFile(join(blobs, (await readdir(blobs))[0]), "rot");
  const { stdout, stderr, exitCode } = await familiard(["backup", "-"], {
    cwd: stage.folder,
    env: stage.variables,
    encoding: "buffer",
  });
  expect(Buffer.from(stderr).toString()).toMatch(
    new RegExp(`1 run, 2 blobs[\\s\\S]*damaged or missing.*${id}`),
  );
  expect([exitCode, gunzipSync(stdout).toString().endsWith(`{"kind":"end","damaged":["${id}"]}\n`)]).toEqual([
    1,
    true,
  ]);

  await writeFile(join(stage.folder, "saved"), "the last good one");
  const again = await command(["backup", "saved"], { cwd: stage.folder, env: stage.variables });
  expect([again.exitCode, again.stdout]).toEqual([1, expect.stringContaining("to saved.incomplete")]);
  expect(await readFile(join(stage.folder, "saved"), "utf8")).toBe("the last good one");
});
