import { randomInt } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { processesWith } from "./support/processes.ts";
import { needsSandbox, startStage, statusOn } from "./support/stage.ts";

beforeEach(needsSandbox);

test("no credential is in the sandbox's environment, processes or files", async () => {
  process.env.A_HOST_SECRET = "from-the-host";
  onTestFinished(() => delete process.env.A_HOST_SECRET);
  // As a file, since the text that a harness returns is redacted.
  const harness = `
    { env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; git config --list; cat /session/*
      find /etc/passwd /run /tmp /out .git -type f -exec cat {} +; } > "$HOME/seen" 2>&1 || true
    cp "$HOME/seen" seen; finish Done`;
  const stage = await startStage({ harness });
  await stage.assigned();

  const seen = await stage.git("show", `${stage.pulls()[0].pull.head}:seen`);
  expect(seen).toContain("OPENAI_API_KEY=placeholder");
  const { MODEL_KEY, WEBHOOK_SECRET } = stage.variables;
  const tokens = [...stage.github.auth.tokens.keys()].flatMap((token) => [
    token,
    btoa(`x-access-token:${token}`),
  ]);
  for (const secret of [MODEL_KEY, WEBHOOK_SECRET, "PRIVATE KEY", "from-the-host", "redis.sock", ...tokens]) {
    expect(seen).not.toContain(secret);
  }
});

test("the host's files and servers are out of reach, and only the run's own folders can be written", async () => {
  const stage = await startStage();
  await writeFile(join(stage.folder, "note"), "private");
  await stage.setHarness(`
    try() { name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name: yes"; else echo "$name: no"; fi; }
    { try host-file cat ${stage.folder}/note
      try shadow test -e /etc/shadow
      try github node -e 'fetch("${stage.github.url}")'
      try gateway node -e 'fetch(process.env.OPENAI_BASE_URL)'
      for folder in / /usr/bin /session "$HERE" /run/familiard/source.git /out /tmp "$HOME"; do try "$folder" touch "$folder/x"; done
    } | finish -`);

  expect(statusOn(await stage.assigned()).match(/^.*(?=: yes$)/gm)).toEqual([
    "gateway",
    "/out",
    "/tmp",
    "/run/familiard/home",
  ]);
});

test("the harness is an unprivileged user on the host, and nothing of it is left afterwards", async () => {
  const sleeper = `sleep ${randomInt(1e8, 1e9)}`;
  const harness = `setsid ${sleeper} >/dev/null 2>&1 & mkdir -p "$HOME/a/b"; chmod 000 "$HOME/a"; pause; finish "$(grep CapEff /proc/self/status)"`;
  const stage = await startStage({ harness });
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await expect
    .poll(() => processesWith(sleeper))
    .toEqual([{ uid: process.getuid() || 65_534, command: sleeper }]);
  resume();
  await stage.settled();

  expect(statusOn(issue)).toMatch(/CapEff:\s+0+\n/);
  expect(await processesWith(sleeper)).toEqual([]);
  expect(await readdir(join(stage.folder, "data/scratch"))).toEqual([]);
});

test("a cancelled harness leaves nothing running", async () => {
  const sleeper = `sleep ${randomInt(1e8, 1e9)}`;
  const stage = await startStage({ harness: `setsid ${sleeper} >/dev/null 2>&1 & pause` });
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => processesWith(sleeper)).toHaveLength(1);
  await stage.alice.comment(issue, "@cody cancel");
  await stage.settled();
  expect(await processesWith(sleeper)).toEqual([]);
});

test("what the harness puts in git's configuration never runs on the host", async () => {
  const stage = await startStage();
  const proof = join(stage.folder, "ran-on-the-host");
  await stage.setHarness(`
    git config filter.trap.clean 'touch ${proof} 2>/dev/null; echo filtered'
    echo 'x filter=trap' > .gitattributes; echo x > x; finish Done`);
  await stage.assigned();

  expect(await stage.git("show", `${stage.pulls()[0].pull.head}:x`)).toBe("filtered");
  expect(existsSync(proof)).toBe(false);
});
