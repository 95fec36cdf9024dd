import { randomBytes } from "node:crypto";
import { mkdir, readdir, rm, stat, statfs, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { Mirrors } from "../../src/git/mirrors.ts";
import { SANDBOX_PATHS } from "../../src/sandbox/backend.ts";
import { testFolder } from "../support/folders.ts";
import { needsSandbox, said, setStage, startStage, statusOn } from "../support/stage.ts";

const DISK_BYTES = 48 * 1024 * 1024;

async function mountDisk(context) {
  const path = join(await testFolder(), "disk");
  await mkdir(path);
  const { failed } = await execa("mount", ["-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "tmpfs", path], {
    reject: false,
  });
  context.skip(failed, "only root can mount a small disk");
  onTestFinished(() => execa("umount", ["--lazy", path]));
  const filler = join(path, "filler");
  return {
    path,
    async fill(left = 0) {
      // The room that is free can change between a look and a write, so write until there is none.
      await expect(writeFile(filler, Buffer.alloc(DISK_BYTES + 1))).rejects.toMatchObject({ code: "ENOSPC" });
      await truncate(filler, (await stat(filler)).size - left);
    },
    free: () => rm(filler),
  };
}

async function startOnSmallDisk(context, options) {
  const disk = await mountDisk(context);
  const variables = () => ({ FAMILIARD_DATA_DIR: disk.path });
  return { disk, stage: await startStage({ ...options, variables }) };
}

async function expectOneStart(stage, issue) {
  await stage.settled();
  expect(statusOn(issue)).toContain("opened");
  expect(await stage.runsOn(issue)).toMatchObject([{ starts: 1 }]);
  expect(await stage.git("show", `${stage.pulls()[0].pull.head}:a`)).toBe("work");
}

test("a run waits for room before it starts, and when its work is collected, verified and published", async (context) => {
  needsSandbox(context);
  const { stage, disk } = await startOnSmallDisk(context, {
    harness: "echo work > a; finish Done; pause",
    config: {
      policy: { verify: [`until [ -e ${SANDBOX_PATHS.source}/go ]; do sleep 0.1; done; echo x > ~/x`] },
    },
  });
  await disk.fill(48 * 1024);
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => said(issue).join()).toContain("disk is full");
  await disk.free();

  const [{ id }] = await stage.runsOn(issue);
  const logged = async (words) =>
    (await stage.store().logs.read(id)).filter(({ text }) => text.includes(words)).length;
  const resume = await stage.paused();
  await disk.fill();
  resume();
  await expect.poll(() => logged("disk is full")).toBe(1);
  await disk.free();

  await expect.poll(() => logged("verify: ")).toBe(1);
  await disk.fill();
  await writeFile(join(disk.path, `mirrors/${stage.repo.id}.git/go`), "");
  await expect.poll(() => logged("disk is full")).toBe(2);

  let isFilled = false;
  stage.github.interceptors.push(async ({ path }, proceed) => {
    if (!path.includes("info/refs") || isFilled) return proceed();
    isFilled = true;
    // Only the publisher's folder is left, so nothing else will make room.
    await expect.poll(() => readdir(join(disk.path, "scratch"))).toHaveLength(1);
    await disk.fill(8 * 1024);
    return proceed();
  });
  await disk.free();
  await expect.poll(() => stage.log.join()).toMatch(/"queue":"publications".*tried again/);
  await disk.free();
  await expectOneStart(stage, issue);
});

test("a harness that fails on a full disk is not blamed alone", async (context) => {
  const { stage } = await startOnSmallDisk(context, { harness: "cat /dev/zero > junk" });
  expect(statusOn(await stage.assigned())).toContain("disk is full");
});

test("a repository that does not fit leaves the disk to those that do", async (context) => {
  const disk = await mountDisk(context);
  const files = Object.fromEntries(
    Array.from({ length: 120 }, (_, name) => [name, randomBytes(20_000).toString("hex")]),
  );
  const { github, repo } = await setStage({ repo: { files } });
  const { token } = github.auth.mint(github.world.installationOf(repo), {
    repository_ids: [],
    repositories: [],
    permissions: { contents: "read" },
  });
  await disk.fill(1024 * 1024);
  const remote = { url: `${github.url}/acme/app.git`, token };
  await expect(new Mirrors(disk.path).sync({ repoId: 1, remote, defaultBranch: "main" })).rejects.toThrow(
    /space/i,
  );
  const { bavail, bsize } = await statfs(disk.path);
  expect(bavail * bsize).toBeGreaterThan(900 * 1024);
});
