import { randomInt } from "node:crypto";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { listen } from "../../src/host/sockets.ts";
import { command } from "../support/commands.ts";
import { untilTestEnds } from "../support/folders.ts";
import { processesWith } from "../support/processes.ts";
import { solveWith, startRunner } from "../support/runner.ts";
import { needsSandbox, startStage, statusOn } from "../support/stage.ts";

/** A command that succeeds if the proxy lets it fetch `url`. */
const requestFor = (url) =>
  `bash -c 'exec 3<>/dev/tcp/127.0.0.1/\${HTTP_PROXY##*:}; printf "GET ${url}/ HTTP/1.0\\r\\n\\r\\n" >&3; grep -q " 200 " <&3'`;

/** `setups()` counts the times that `setup` has called a server which only `setup` may reach. */
async function startWith(policyOf, { config, ...options } = {}) {
  let calls = 0;
  const server = untilTestEnds(await listen(createServer((_, response) => response.end(String(++calls)))));
  const { host, port } = new URL(server.url);
  const policy = { network: { setup: [host] }, ...policyOf(requestFor(server.url)) };
  const stage = await startStage({ ...options, config: { ...config, policy } });
  const snapshots = async () => {
    const folder = join(stage.folder, "data/snapshots", String(stage.repo.id));
    return (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
  };
  return { ...stage, port, snapshots, setups: () => calls, body: () => stage.pulls().at(-1).body };
}

describe("verify sees the pushed commit, and what setup makes of it", () => {
  test("so a build in setup is of the change, and not of the base", async () => {
    const { verification } = await solveWith({
      config: { policy: { setup: ["cp source built"], verify: ["grep -x new built"] } },
      repo: { files: { source: "old\n" } },
      harness: "echo new > source; finish Done",
    });
    expect(verification.results).toMatchObject([{ code: 0 }]);
  });

  test("and none of what the harness left outside its commits, which is named", async (context) => {
    needsSandbox(context);
    const policy = {
      setup: ["mkdir deps; echo old > deps/lib"],
      verify: ["grep -rx new deps local lib ~/x /tmp/x"],
    };
    const runner = await startRunner({
      config: { policy },
      repo: { files: { ".gitignore": "local\n", lib: { mode: "160000", content: "1".repeat(40) } } },
      harness: `echo new | tee deps/lib local lib/inner ~/x /tmp/x; context | grep -o 'not in the commit.*' >> told || true; finish Done`,
    });
    expect(await runner.solve()).toMatchObject({
      verification: { kind: "failed" },
      told: expect.stringContaining("not in its commits: `deps/lib`, `local`, `lib/inner`"),
    });
    expect(await runner.git("show", "work:told")).toContain("`local`");
  });

  test("a setup that the change breaks fails verify, and is repaired", async () => {
    const outcome = await solveWith({
      config: { policy: { setup: ["grep -x 1 package.json"], verify: ["true"] } },
      repo: { files: { "package.json": "1\n" } },
      harness:
        "if context | grep -q 'grep -x 1'; then echo 1; else echo 2; fi > package.json; echo x > x; finish Done",
    });
    expect(outcome).toMatchObject({ repairs: 1, verification: { results: [{ command: "true", code: 0 }] } });
  });

  test.each([
    [
      "a harmless request of setup is refused",
      (download) => ({ setup: [`${download} || true; grep old source`] }),
    ],
    [
      "every path is an input",
      () => ({ setup: ["cp sour?e built"], setup_inputs: ["."], verify: ["grep old built"] }),
    ],
    [
      "an earlier setup installed what is now missing",
      () => ({
        setup: [
          "mkdir -p ~/.local/lib ~/.cache/pypoetry/virtualenvs; touch ~/.{local/lib,cache/pypoetry/virtualenvs}/$(cat source)",
        ],
        verify: ["find ~ -name old | grep ."],
      }),
    ],
  ])("a change that breaks the build fails, also when %s", async (_, policyOf) => {
    const policy = {
      verify: ["true"],
      network: { setup: [] },
      ...policyOf(requestFor("http://127.0.0.1:1")),
    };
    // It gives up in the round of repair, so the first result stands.
    const harness = `if grep -q new source; then exit 1; fi; echo new > source; finish Done`;
    const outcome = await solveWith({ config: { policy }, repo: { files: { source: "old\n" } }, harness });
    expect(outcome.verification.results).toMatchObject([{ code: 1 }]);
  });

  test("and so also setup's edits of tracked files, and its download caches", async () => {
    const setup = [
      "echo set >> README.md; mkdir -p ~/.cargo/registry ~/.cargo/other; echo x >> ~/.cargo/registry/n",
    ];
    const verify = ["grep set README.md", "test $(wc -l < ~/.cargo/registry/n) = 2"];
    const { verification } = await solveWith({
      config: { policy: { setup, setup_inputs: ["none"], verify } },
    });
    expect(verification.results).toMatchObject([{ code: 0 }, { code: 0 }]);
  });

  test("a setup that downloads and builds is never taken from the base, so nothing is verified", async (context) => {
    needsSandbox(context);
    const policyOf = (download) => ({
      setup: [`test -e ~/built || { ${download}; cp sour?e ~/built; }`],
      verify: ["grep -x old ~/built"],
      draft: "until_verified",
    });
    const harness = "echo broken > source; finish Done";
    const stage = await startWith(policyOf, { repo: { files: { source: "old\n" } }, harness });
    await stage.assigned();
    expect(stage.body()).toMatch(/Not verified\.\*\* `setup` needs .*`network.packages`.*`setup_inputs`/);
    expect(stage.pulls().at(-1).pull.draft).toBe(true);
  });

  test("a setup that needs the network is reused while its declared inputs are unchanged, and else nothing is verified", async (context) => {
    needsSandbox(context);
    const stage = await startWith((download) => ({
      setup: [`${download}; touch installed`],
      setup_inputs: ["package.json"],
      verify: ["test -e installed"],
      draft: false,
    }));
    await stage.assigned();
    expect(stage.body()).toContain("**Verified**:");

    await stage.setHarness("echo '{}' > package.json; finish Done");
    const issue = await stage.assigned();
    expect(stage.body()).toMatch(/Not verified\.\*\* `setup` needs .* `package.json`.*`network.packages`/);
    expect(statusOn(issue)).not.toContain("Blocked");
    expect([stage.pulls().at(-1).pull.draft, stage.setups()]).toEqual([true, 1]);
  });
});

test("a pull request that breaks setup gets a harness, with the start and the end of the output", async () => {
  const stage = await startWith(() => ({ setup: ["sh install.sh"], verify: ["true"] }), {
    repo: { files: { "install.sh": "true\n" } },
    harness: "context | grep -x -e 'the cause' -e 'the usage' > told; echo true > install.sh; finish Done",
  });
  const broken = { "install.sh": "echo the cause; seq 20000; echo the usage; false\n" };
  const pull = await stage.openPull({ files: broken });
  await stage.ask(pull, "@cody fix it");
  expect(await stage.git("show", "feature:told")).toBe("the cause\nthe usage");
  expect(statusOn(pull)).toContain("**Verified**:");

  await stage.alice.push(broken);
  expect(statusOn(await stage.assigned())).toMatch(/`setup` failed[\s\S]*the cause[\s\S]*the usage/);
});

test("env and exports reach later lines, services, the harness and verify, but replace nothing of familiard's", async () => {
  const show = 'echo "$(greet) $LEVEL $FROM_POLICY $USER"';
  const policy = {
    env: { FROM_POLICY: 7, NODE_OPTIONS: "--no-such-option", JAVA_TOOL_OPTIONS: "-Xmx1g" },
    setup: [
      'mkdir ~/bin; printf "#!/bin/sh\\necho hello" > ~/bin/greet; chmod +x ~/bin/greet',
      'export PATH="$HOME/bin:$PATH" LEVEL="a b" USER=root',
      "greet",
    ],
    services: { note: { run: `${show} > /tmp/note`, ready: "test -s /tmp/note" } },
    verify: [
      "export LATER=1; printenv JAVA_TOOL_OPTIONS | grep 'Xmx1g.*proxyPort'",
      `test "$LATER" && ${show} | diff - seen && diff /tmp/note seen`,
    ],
  };
  const stage = await startRunner({ config: { policy }, harness: `${show} > seen; finish Done` });
  expect((await stage.solve()).verification.results).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(await stage.git("show", "work:seen")).toBe("hello a b 7 familiar");
});

describe("a service", () => {
  test("is up for the harness, fresh for verify, and gone afterwards", async (context) => {
    needsSandbox(context);
    const name = `counter${randomInt(1e9)}`;
    const ask = "bash -c 'cat </dev/tcp/127.0.0.1/5432'";
    const run = `node -e 'n=0; net.createServer((c) => c.end(""+n++)).listen(5432) // ${name}'`;
    const policy = {
      services: { counter: { run, ready: ask } },
      verify: [`test $(${ask}) = 1`, `test $(${ask}) = 2`],
    };
    const stage = await startRunner({
      config: { policy },
      harness: `${ask} > seen; ${ask} >> seen; finish Done`,
    });
    expect((await stage.solve()).verification.results).toMatchObject([{ code: 0 }, { code: 0 }]);
    expect(await stage.git("show", "work:seen")).toBe("12");
    expect(await processesWith(name)).toEqual([]);
  });

  test.each([
    ["fails", "echo no data folder; exit 3", 60_000, /`db` exited with code 3[\s\S]*no data folder/],
    [
      "never becomes ready",
      "echo starting; sleep 600",
      500,
      /`db` was not ready after 0.5 s[\s\S]*starting\nrefused/,
    ],
  ])("that %s ends the run, with its output", async (_, run, serviceReadyMs, cause) => {
    const policy = { services: { db: { run, ready: "echo refused; false" } } };
    expect((await solveWith({ config: { policy }, timings: { serviceReadyMs } })).told).toMatch(cause);
  });
});

describe("a snapshot", () => {
  const INSTALL = (download) => ({
    setup: [`mkdir deps; ${download}; cat lock.txt > deps/lib; echo cache > ~/cache`],
    setup_inputs: ["lock.txt"],
  });
  const FILES = { repo: { files: { "lock.txt": "v1\n" } } };
  const SHOW =
    "echo $(cat deps/lib ~/cache) $(ls -A . ~ deps | grep -c poison) $(git config poison.on) $(git branch | wc -l) | finish -";

  test("pays for setup once, and holds nothing that a harness or a pull request's setup wrote", async (context) => {
    needsSandbox(context);
    const stage = await startWith(INSTALL, { ...FILES, timings: { snapshotDelayMs: 0 } });
    const poison =
      "for f in deps/lib ~/cache poison ~/poison deps/poison; do echo poison > $f; done; git config poison.on yes; git branch mine";
    await stage.setHarness(`${poison}; report '{"question":"?"}'; finish Done`);
    await stage.assigned();
    const [snapshot] = await stage.snapshots();
    await expect.poll(() => readdir(snapshot)).toContainEqual(expect.stringMatching(/^spare-/));
    await stage.assigned();

    await stage.setHarness(SHOW);
    const pull = await stage.openPull({ files: { "lock.txt": "poison\n" } });
    await stage.ask(pull, "@cody what is installed?");
    expect(statusOn(pull)).toContain("poison cache 0 2");
    await stage.alice.push({ "other.txt": "x\n" });
    expect(statusOn(await stage.assigned())).toContain("v1 cache 0 2");
    expect(stage.setups()).toBe(2);

    // The run that meets a new lock file does its own setup. The snapshot is made anew behind it.
    await stage.alice.push({ "lock.txt": "v2\n" });
    expect(statusOn(await stage.assigned())).toContain("v2 cache");
    await expect.poll(async () => (await stage.snapshots()).includes(snapshot)).toBe(false);
    expect(statusOn(await stage.assigned())).toContain("v2 cache");
    expect(stage.setups()).toBe(4);
  });

  test("does not lead the host along the links that setup left", async (context) => {
    needsSandbox(context);
    const stage = await startWith(() => ({}), {
      harness: "cat stolen ~/stolen/familiard.yml 2>&1 | tee seen | finish -",
    });
    await mkdir(join(stage.folder, "pkg"));
    const file = join(stage.folder, "familiard.yml");
    await stage.alice.push({
      ".github/familiars.yml": `setup: ["ln -s ${file} stolen; ln -s ${stage.folder} ~/stolen; ln -sfn ${stage.folder} ~/go; mkfifo pipe"]\nverify: ["test ! -e ~/go/pkg"]\n`,
    });
    await stage.assigned();
    expect(stage.body()).toMatch(/No such file[\s\S]*No such file[\s\S]*\*\*Verified/);
    await command(["cache", "clear"], { cwd: stage.folder, env: stage.variables });
    expect(await readdir(stage.folder)).toContain("familiard.yml");
  });

  test("that is damaged or half written is made again. It can be listed and cleared, and goes with its repository", async (context) => {
    needsSandbox(context);
    const stage = await startWith(INSTALL, {
      ...FILES,
      harness: SHOW,
    });
    const cache = async (...args) =>
      (await command(["cache", ...args], { cwd: stage.folder, env: stage.variables })).stdout;
    await stage.assigned();
    const damages = [
      (folder) => writeFile(join(folder, "tree/workspace/deps/lib"), ""),
      (folder) => writeFile(join(folder, "tree/workspace/.git/HEAD"), "garbage"),
      (folder) => rm(join(folder, "snapshot.json")),
    ];
    for (const damage of damages) {
      await damage((await stage.snapshots()).at(-1));
      expect(statusOn(await stage.assigned())).toContain("v1 cache");
    }
    expect(stage.setups()).toBe(4);
    expect(stage.log.join()).toContain("Threw away a damaged snapshot");

    expect(await cache("list")).toMatch(/acme\/app +[\da-f]{7} +1 MB/);
    expect(await cache("clear", "")).toBe("");
    expect([await cache("clear", "acme/other"), await cache("clear", "ACME/app")]).toEqual([
      "Removed 0 snapshots.",
      "Removed 1 snapshot.",
    ]);
    await stage.assigned();
    await stage.alice.deleteRepository();
    await stage.settled();
    expect(await stage.snapshots()).toEqual([]);
  });

  test("is evicted when the cache is full, least recently used first, and there is none when it is off", async () => {
    const policyOf = () => ({ setup: ["head -c 1300000 /dev/urandom > big"] });
    const stage = await startWith(policyOf, {
      harness: "finish Done",
      config: { cache: { disk_mb: 2 } },
      timings: { snapshotDelayMs: 0 },
    });
    const other = await stage.github.addRepository({
      owner: "acme",
      name: "lib",
      roles: { alice: "write" },
      files: { a: "a" },
    });
    await stage.assigned();
    expect(await stage.snapshots()).toHaveLength(1);
    await stage.github.person(other, "alice").openIssue({ title: "Why?", body: "@cody why?" });
    await expect.poll(stage.snapshots).toEqual([]);
    expect(stage.log.join()).toContain("the cache is full");

    const off = await startWith(policyOf, { harness: "ls | finish -", config: { cache: { disk_mb: 0 } } });
    expect(statusOn(await off.assigned())).toContain("big");
    expect((await execa("find", [off.folder, "-name", "snapshot.json"])).stdout).toBe("");
  });
});
