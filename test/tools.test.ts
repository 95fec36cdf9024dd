import { chmod, symlink } from "node:fs/promises";
import { join, relative } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findTools, installedTools } from "../src/environment/tools.ts";
import { command } from "./support/commands.ts";
import { testFolder, writeFiles } from "./support/folders.ts";
import { needsSandbox, setStage, startStage } from "./support/stage.ts";

const script = (body) => `#!/bin/sh\n${body}\n`;
const empty = (root, paths) => Object.fromEntries(paths.split(" ").map((path) => [`${root}/${path}`, ""]));

/** A home folder, with `bins` on PATH. `~` in a file stands for it. */
async function homeWith(files, bins) {
  const home = await testFolder();
  const texts = Object.entries(files).map(([path, text]) => [path, text.replaceAll("~", home)]);
  await writeFiles(home, Object.fromEntries(texts));
  await chmod(home, 0o755);
  vi.stubEnv("HOME", home);
  vi.stubEnv("JAVA_HOME", "");
  vi.stubEnv("PATH", [...bins.map((bin) => join(home, bin)), process.env.PATH].join(":"));
  onTestFinished(() => vi.unstubAllEnvs());
  return home;
}

const PYENV = {
  ".pyenv/shims/python3": script(
    'export PYENV_ROOT="~/.pyenv"\nexec "~/.pyenv/libexec/pyenv" exec "$program" "$@"',
  ),
  ".pyenv/libexec/pyenv": script("echo $PYENV_ROOT/3.12.1/bin/python3"),
  ...empty(".pyenv/3.12.1", "bin/python3 bin/python lib/python3.12/os.py pip.conf"),
};

test.for([
  ["python3", PYENV, [".pyenv/shims"], ".pyenv/3.12.1/bin .pyenv/3.12.1/lib"],
  ["go", empty("sdk", "bin/go pkg/tool/x src/x .netrc"), ["sdk/bin"], "sdk/bin sdk/pkg sdk/src"],
  [
    "uv",
    empty(".local", "bin/uv bin/other lib/python3.12/x share/uv/credentials"),
    [".local/bin"],
    ".local/bin/uv",
  ],
  ["just", empty(".", "bin/just lib/python3.12/x .npmrc"), ["bin"], "bin/just"],
  [
    "node",
    empty("v24.1.0", "bin/node bin/npm include/node/x etc/npmrc"),
    ["v24.1.0/bin"],
    "v24.1.0/bin/node v24.1.0/include",
  ],
  [
    "ruby",
    empty("ruby/3.3.0", "bin/ruby lib/x etc/gemrc"),
    ["ruby/3.3.0/bin"],
    "ruby/3.3.0/bin ruby/3.3.0/lib",
  ],
  [
    "mvn",
    {
      ...empty("maven", "bin/mvn bin/m2.conf conf/logging/x conf/settings.xml"),
      ...empty("jdk", "bin/java lib/x"),
    },
    ["maven/bin", "jdk/bin"],
    "jdk/bin jdk/lib maven/bin maven/conf/logging",
  ],
])(
  "%s is mounted without the home folder and the settings around it",
  async ([name, files, bins, expected]) => {
    const home = await homeWith(files, bins);
    const { mounts } = await findTools([name], []);
    expect(mounts.map((path) => relative(home, path)).sort()).toEqual(expected.split(" "));
  },
);

test("a tool that is missing, or that holds one of familiard's secrets, is refused by name", async () => {
  const home = await homeWith(empty("sdk", "bin/go pkg/tool/x src/.env"), ["sdk/bin"]);
  const secrets = [join(home, "sdk/src/.env")];
  await expect(findTools(["absent"], [])).rejects.toThrow("The tool absent is not on PATH");
  await expect(findTools(["go"], secrets)).rejects.toThrow(/The tool go would see .*\.env/);
  vi.stubEnv("PATH", join(home, "sdk/bin"));
  expect(await installedTools([])).toContain("go");
  expect(await installedTools(secrets)).not.toContain("go");
});

test("a harness runs tools by name, finds no credentials beside them, and cannot change them", async (context) => {
  needsSandbox(context);
  const home = await homeWith(
    {
      ".cargo/bin/rustup": script(
        '[ "$1" = show ] && echo ~/.rustup || cat "$RUSTUP_HOME/toolchains/stable"',
      ),
      ".cargo/credentials.toml": "hunter2",
      ".rustup/toolchains/stable": "cargo 1.0\n",
      ".local/bin/plain": script("echo plain 2.0"),
      ".local/bin/neighbour": "hunter2",
      ".npmrc": "hunter2",
    },
    [".cargo/bin", ".local/bin"],
  );
  await symlink("rustup", join(home, ".cargo/bin/cargo"));
  const stage = await startStage({
    config: { tools: ["cargo", "plain"] },
    harness: `{ cargo; plain; grep -r hunter2 ${home} || :; touch "$RUSTUP_HOME/toolchains/x" || echo read-only; } > seen; finish Done`,
  });
  await stage.assigned();
  expect(await stage.git("show", `${stage.pulls()[0].pull.head}:seen`)).toBe(
    "cargo 1.0\nplain 2.0\nread-only",
  );
});

test("doctor runs each tool in the sandbox, and config explain shows what auto chose", async (context) => {
  needsSandbox(context);
  await homeWith(
    { "bin/go": script("echo go $1 1.2"), "bin/needy": script("exec ~/helper"), helper: script("") },
    ["bin"],
  );
  const stage = await setStage({
    config: { tools: ["go", "needy", "absent"], policy: { setup: "auto", verify: "auto" } },
    repo: { files: { "package.json": '{ "scripts": { "test": "x" } }', "package-lock.json": "{}" } },
  });
  const options = { cwd: stage.folder, env: stage.variables };
  expect((await command(["doctor"], options)).stdout).toMatch(
    /ok +tool go +go version 1\.2\nFAIL +tool needy +It does not run in the sandbox[\s\S]*FAIL +tool absent .*not on PATH/,
  );
  expect((await command(["config", "explain", "acme/app"], options)).stdout).toMatch(
    /setup +npm ci\n +checks +npm test/,
  );
});

test("config check says which keys a layer cannot loosen, beyond what the operator's file gives", async () => {
  const cwd = await writeFiles(await testFolder(), {
    "familiars.yml": "network: { run: [a.test] }\nallow: anyone\nlimits: { timeout: 1m }\ndraft: false\n",
  });
  const check = async () =>
    (await command(["config", "check", "familiars.yml"], { cwd })).stdout.split("\n").slice(1);
  expect(await check()).toEqual([
    expect.stringContaining('cannot loosen allow beyond "write". Only the operator or the installation can'),
    expect.stringContaining("cannot loosen network.run beyond []. Only the operator can"),
  ]);
  await writeFiles(cwd, {
    "familiard.yml":
      "familiars: [{ id: a, harness: codex }]\nlocked: [draft]\npolicy: { allow: anyone, network: { run: [a.test] } }\n",
  });
  expect(await check()).toEqual([
    expect.stringContaining("cannot loosen draft beyond true. Only the operator can"),
  ]);
});
