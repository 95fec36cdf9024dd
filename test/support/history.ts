import { join } from "node:path";
import { git } from "../../src/git/git.ts";
import { testFolder, writeFiles } from "./folders.ts";

/** A clone with a commit for each `[message, files]`. */
export async function cloneWith(commits) {
  const root = await writeFiles(join(await testFolder(), "greet"), { ".gitignore": "node_modules\n" });
  const run = (...args) =>
    git(["-c", "user.name=Alice", "-c", "user.email=alice@example.com", ...args], { cwd: root });
  const commit = async (message, files) => {
    await writeFiles(root, files);
    await run("add", "--all");
    await run("commit", "--quiet", "--message", message);
  };
  await run("init", "--quiet", "--initial-branch=main");
  for (const [message, files] of commits) await commit(message, files);
  return { root, git: run, commit };
}

/** A file with one test for node:test, in which `lib` is the module under test. */
export const testOf = (name, module, assertion) =>
  `const lib = require("../${module}.js");\nrequire("node:test")("${name}", () => require("node:assert").ok(${assertion}));\n`;
