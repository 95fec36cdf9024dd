import { randomInt } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { onBothBackends } from "./support/backends.ts";
import { testFolder, writeFiles } from "./support/folders.ts";
import { processesWith } from "./support/processes.ts";
import { statusOn } from "./support/stage.ts";

onBothBackends((startStage, { startRunner, backend, image }) => {
  test("no credential is in the environment, processes, files or git's configuration", async () => {
    process.env.A_HOST_SECRET = "from-the-host";
    onTestFinished(() => delete process.env.A_HOST_SECRET);
    // In base64, since the text that leaves a run is redacted.
    const harness = `
      { env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; git config --list; cat /session/*
        find /etc/passwd /run /tmp /out .git -name node -prune -o -type f -exec cat {} +; } > "$HOME/seen" 2>&1 || true
      node -e 'console.log(fs.readFileSync(0, "base64"))' < "$HOME/seen" > seen; finish Done`;
    const stage = await startStage({ harness, privateRedis: true });
    await stage.assigned();

    const seen = atob(await stage.git("show", `${stage.pulls()[0].pull.head}:seen`));
    expect(seen).toContain("OPENAI_API_KEY=placeholder");
    const { MODEL_KEY, WEBHOOK_SECRET } = stage.variables;
    const grants = stage.github.auth.tokens;
    const tokens = [...grants.keys()].flatMap((token) => [token, btoa(`x-access-token:${token}`)]);
    expect(
      [MODEL_KEY, WEBHOOK_SECRET, "PRIVATE KEY", "from-the-host", "redis.sock", ...tokens].filter((secret) =>
        seen.includes(secret),
      ),
    ).toEqual([]);

    expect([...grants.values()].map(({ repository_ids }) => repository_ids)).toEqual(
      [...grants].map(() => [stage.repo.id]),
    );
    const pushers = [...grants.values()].filter(({ permissions }) => permissions.contents === "write");
    expect(pushers.map(({ permissions }) => permissions)).toEqual([{ contents: "write" }]);
  });

  test("the host's files, servers and store are out of reach, and only the run's own folders can be written", async () => {
    const stage = await startStage({ privateRedis: true });
    await writeFile(join(stage.folder, "note"), "private");
    await stage.setHarness(`
      try() { name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name: yes"; else echo "$name: no"; fi; }
      { try host-file cat ${stage.folder}/note
        try shadow test -e /etc/shadow
        try npmrc test -e /usr/local/etc/npmrc
        try store test -e ${stage.folder}/data/redis/redis.sock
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
    await expect.poll(() => readdir(join(stage.folder, "data/scratch"))).toEqual([]);
  });

  test("a cancelled harness leaves nothing running", async () => {
    const sleeper = `sleep ${randomInt(1e8, 1e9)}`;
    const runner = await startRunner({ harness: `setsid ${sleeper} >/dev/null 2>&1 & pause` });
    const stop = new AbortController();
    const solving = runner.solve({ signal: stop.signal });
    await expect.poll(() => processesWith(sleeper)).toHaveLength(1);
    stop.abort(new Error("Cancelled"));
    await expect(solving).rejects.toThrow("Cancelled");
    expect(await processesWith(sleeper)).toEqual([]);
  });

  test("what the harness puts in git's configuration never runs on the host", async () => {
    const stage = await startRunner();
    const proof = join(stage.folder, "ran-on-the-host");
    await stage.setHarness(`
      git config filter.trap.clean 'touch ${proof} 2>/dev/null; echo filtered'
      echo 'x filter=trap' > .gitattributes; echo x > x; finish Done`);
    await stage.solve();

    expect(await stage.git("show", "work:x")).toBe("filtered");
    expect(existsSync(proof)).toBe(false);
  });

  test("processes, memory and disk have limits", async () => {
    const harness = `
      forked=$(sh -c 'for i in $(seq 300); do sleep 2 & echo; done' 2>/dev/null | wc -l)
      node -e 'Buffer.alloc(2500e6, 1)' 2>/dev/null && memory=unlimited || memory=limited
      finish "$([ "$forked" -lt 300 ] && echo limited) $memory"`;
    const stage = await startRunner({ harness, limits: { processes: 200, memory_mb: 1024, disk_mb: 32 } });
    expect((await stage.solve()).text).toBe("limited limited");
    await stage.setHarness("head -c 100000000 /dev/zero > $HOME/large; sleep 600");
    expect((await stage.solve()).told).toContain("outgrew its 32 MB of disk");
  });

  test("the memory limit is for all of a run's processes together, also those that leave their parent", async () => {
    const hold = `node -e 'b = Buffer.alloc(180e6, 1); fs.writeFileSync("/tmp/has-" + process.pid, ""); setTimeout(() => {}, 3000)'`;
    const harness = `for i in 1 2 3 4 5 6; do (setsid ${hold} &); done; sleep 3
      finish "$(for f in /tmp/has-*; do test -e /proc/\${f#*-} && echo; done | wc -l) ran at once"`;
    const { told } = await (await startRunner({ harness, limits: { memory_mb: 512 } })).solve();
    // A container's engine kills one process at a time.
    expect(told).toMatch(backend === "container" ? /^[0-2] ran|was killed/ : "outgrew its 512 MB of memory");
  });

  test("a repository picks its toolchain from those that the operator offers", async () => {
    const tools = await writeFiles(await testFolder(), {
      "bin/compiler": '#!/bin/sh\necho "built by $FLAVOUR"\n',
    });
    await chmod(tools, 0o755);
    const offered = { mounts: [tools], path: [`${tools}/bin`], env: { FLAVOUR: backend }, image };
    const runner = await startRunner({
      harness: 'finish "$(compiler)"',
      config: { environments: { offered } },
    });
    await runner.setPolicy("environment: offered");
    expect((await runner.solve()).text).toBe(`built by ${backend}`);
    await runner.setPolicy("environment: other");
    await expect(runner.solve()).rejects.toThrow("The operator offers: offered");
  });
});
