import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { objectOf, objectPath, pointerTo } from "../../src/git/lfs-pointers.ts";
import { addLfsObject, lfsPathOf } from "../../src/simulator/github/lfs-routes.ts";
import { command } from "../support/commands.ts";
import { writeFiles } from "../support/folders.ts";
import { addLibrary, LFS_ATTRIBUTES, submodules } from "../support/git-fixtures.ts";
import { needsSandbox, said, setStage, startStage, statusOn } from "../support/stage.ts";

const BRANCH = "cody/issue-1-fix-the-thing";
const POLICY = ".github/familiars.yml";

const objectFor = (text) => objectOf(Buffer.from(text));
const changedOn = (stage, branch = BRANCH) => stage.git("diff", "--name-only", `main...${branch}`);

test("line ends are stored as git would, and a file that nobody touched never changes", async () => {
  const files = {
    ".gitattributes": "*.bat text eol=crlf\n*.txt text\n*.c ident\n",
    "run.bat": "one\ntwo\n",
    "old/[a] b.txt": "committed\r\nwith CRLF\r\n",
    "mixed.bat": "one\r\ntwo\n",
    "edited.txt": "one\r\n",
    "id.c": "$Id: 123 $\n",
    [POLICY]: String.raw`verify: ['test "$(tr -dc "\r" < new.bat | wc -c)" = 1']`,
  };
  const harness = String.raw`
    printf 'one\r\ntwo\r\n' | cmp - run.bat
    touch ./*.* old/*; test -z "$(git status --porcelain)"
    printf 'one\r\ntwo\r\nthree\r\n' > run.bat; printf 'new\r\n' > new.bat; printf 'two\r\n' >> edited.txt
    git add -A; git commit -qm Mine; finish Done`;
  const stage = await startStage({ harness, repo: { files } });
  await stage.assigned();

  expect(stage.pulls()[0].body).toContain("**Verified**");
  expect(await changedOn(stage)).toBe("edited.txt\nnew.bat\nrun.bat");
  expect(
    await stage.git("show", ...["edited.txt", "new.bat", "run.bat"].map((name) => `${BRANCH}:${name}`)),
  ).toBe("one\ntwo\nnew\none\ntwo\nthree");
});

describe("LFS files", () => {
  async function startWithLfs(harness, files = {}) {
    const stage = await startStage({ harness });
    const pointers = {
      "data/kept.csv": await addLfsObject(stage.repo, "kept\n"),
      "edited.csv": await addLfsObject(stage.repo, "one\n"),
    };
    await stage.alice.push({ ".gitattributes": LFS_ATTRIBUTES, ...pointers, ...files });
    return stage;
  }

  test("are there for setup, the harness and verify, and new contents become pointers with their objects", async () => {
    const stage = await startWithLfs(
      `grep -x kept data/kept.csv; grep -q ^oid lost.csv; touch ./*.csv data/*; test -z "$(git status --porcelain)"
       echo draft > new.csv; git add -A; git commit -qm Mine
       echo new > new.csv; echo two >> edited.csv; finish Done`,
      {
        "lost.csv": pointerTo(objectFor("lost\n")),
        "raw.csv": "kept\n",
        [POLICY]:
          "setup: [grep -x kept data/kept.csv]\nverify: [grep -x kept data/kept.csv, grep -x new new.csv]",
      },
    );
    const status = statusOn(await stage.assigned());

    expect(status).toContain("Left as an LFS pointer: `lost.csv`. The reason: the LFS server answered 404.");
    expect(stage.pulls()[0].body).toContain("**Verified**");
    expect(await changedOn(stage)).toBe("edited.csv\nnew.csv");
    const stored = {
      [`${BRANCH}^:new.csv`]: "draft\n",
      [`${BRANCH}:new.csv`]: "new\n",
      [`${BRANCH}:edited.csv`]: "one\ntwo\n",
    };
    for (const [name, text] of Object.entries(stored)) {
      expect(`${await stage.git("show", name)}\n`).toBe(pointerTo(objectFor(text)));
      expect(await readFile(lfsPathOf(stage.repo, objectFor(text)), "utf8")).toBe(text);
    }
  });

  test.each([
    [
      "a pointer without its object is held",
      `printf '${pointerTo(objectFor("nowhere"))}' > new.csv`,
      {},
      /is held[\s\S]*neither in the work nor on GitHub: `new.csv`/,
    ],
    [
      "one for another server is held",
      "echo new > new.csv",
      { ".lfsconfig": "[lfs]\nurl = https://lfs.invalid/app\n" },
      /is held[\s\S]*a server of its own, to which familiard cannot upload: `new.csv`/,
    ],
    [
      "one with a secret is not uploaded",
      `echo ghp_${"a1B2c3".repeat(6)} > new.csv`,
      {},
      /looks like a secret, in `new.csv`/,
    ],
  ])("%s", async (_, script, files, expected) => {
    const stage = await startWithLfs(`${script}; finish Done`, files);
    expect(statusOn(await stage.assigned())).toMatch(expected);
    expect(await stage.branches()).toEqual(["main"]);
    expect(stage.calls.filter(({ method }) => method === "PUT")).toEqual([]);
  });
});

describe("submodules", () => {
  /** A private repository, with a private submodule that has an LFS file and a submodule of its own. */
  async function startWithSubmodules({ harness, policy }) {
    const config = { policy: { read_repos: ["lib", "acme/inner"], allow: "anyone" } };
    const stage = await startStage({ harness, config, repo: { isPrivate: true } });
    const add = (name, files) => addLibrary(stage.github, name, files, { isPrivate: true });
    const inner = await add("inner", { "inner.txt": "inner\n" });
    const lib = await add("lib", {
      "lib.txt": "private text\n",
      ".gitattributes": LFS_ATTRIBUTES,
      "table.csv": pointerTo(objectFor("table\n")),
      ...(await submodules({ nested: ["git@127.0.0.1:acme/inner.git", inner] })),
    });
    await addLfsObject(lib, "table\n");
    const other = await add("other", { "other.txt": "other\n" });
    const wanted = { "third party/lib": ["../lib.git", lib], other: ["../other.git", other] };
    await stage.alice.push({ ...(await submodules(wanted)), [POLICY]: JSON.stringify(policy) });
    return { ...stage, lib, wanted };
  }

  const HAS_ALL = "(cd third*/lib && grep -x inner nested/inner.txt && grep -x table table.csv)";

  test("are there for setup, the harness and verify, and follow the commit in a snapshot's copy", async () => {
    const stage = await startWithSubmodules({
      policy: {
        setup: ["git submodule update --init --recursive third*/lib", HAS_ALL, "cp third*/lib/lib.txt built"],
        setup_inputs: ["none"],
        verify: [HAS_ALL, "cmp built third*/lib/lib.txt"],
      },
      harness: `${HAS_ALL}; test -z "$(git status --porcelain)"; cat built third*/lib/lib.txt > seen.txt; finish Done`,
    });
    const status = statusOn(await stage.assigned());
    expect(status).toMatch(/Left as an empty submodule: `other`\. .*it must be in `read_repos`/);
    expect(stage.pulls()[0].body).toContain("**Verified**");
    expect(await changedOn(stage)).toBe("seen.txt");

    await stage.github.person(stage.lib, "alice").push({ "lib.txt": "newer\n" });
    const pull = await stage.openPull({ files: await submodules(stage.wanted) });
    await stage.ask(pull, "@cody look");
    expect(statusOn(pull)).toContain("**Verified**");
    expect(await stage.git("show", "feature:seen.txt")).toBe("newer\nnewer");
  });

  test("follow a merge of the default branch, so that `git add -A` undoes nothing, and go when a commit has none", async () => {
    const stage = await startWithSubmodules({
      policy: { setup: ["true"], setup_inputs: ["none"], verify: ["grep -x newer third*/lib/lib.txt"] },
      harness: "git merge -q origin/main || echo both > a.txt; git add -A; git commit -qm Merge; finish Done",
    });
    const pull = await stage.openPull();
    await stage.github.person(stage.lib, "alice").push({ "lib.txt": "newer\n" });
    await stage.alice.push({ ...(await submodules(stage.wanted)), "a.txt": "conflict\n" });
    await stage.ask(pull, "@cody fix the conflicts");
    expect(statusOn(pull)).toContain("**Verified**");
    expect(await changedOn(stage, "feature")).toBe("a.txt");

    await stage.setHarness('test "$(ls -A third*/lib)" = plain.txt; finish Gone');
    const files = { "third party/lib": null, "third party/lib/plain.txt": "plain\n" };
    const without = await stage.openPull({ head: "without", files });
    await stage.ask(without, "@cody what is this?");
    expect(statusOn(without)).toContain("\nGone\n");
  });

  test("an edit inside one is not part of the work, and a pointer that the harness moves is not verified", async () => {
    const inside = "(cd third*/lib; echo edited > lib.txt; git commit -qam Inside); echo x > fix.txt";
    const stage = await startWithSubmodules({
      policy: { verify: ["grep -x edited third*/lib/lib.txt"] },
      harness: `if [ ! -e fix.txt ]; then ${inside}; fi; finish Done`,
    });
    await stage.assigned();
    expect(stage.pulls()[0].body).toMatch(/Verification failed[\s\S]*`third party\/lib\/lib.txt`/);
    expect(await changedOn(stage)).toBe("fix.txt");

    await stage.setHarness(`${inside}; git add -A; finish Done`);
    const status = statusOn(await stage.assigned());
    expect(status).toContain("is held");
    expect(status).toContain("The work moves the submodule `third party/lib`");
  });

  test("read_repos serves git dependencies with no token, and nothing of it reaches a fork's run", async (context) => {
    needsSandbox(context);
    const stage = await startWithSubmodules({
      policy: { setup: ["GIT_SSH_COMMAND=false git clone -q git@127.0.0.1:acme/lib ~/dependency || true"] },
      harness: `
        export GIT_SSH_COMMAND=false; grep -x 'private text' ~/dependency/lib.txt
        git clone -q ssh://git@127.0.0.1/acme/lib.git /tmp/lib; cd /tmp/lib; git commit -qm Mine --allow-empty
        if git push -q; then exit 1; fi; cd /workspace
        if (env; cat .git/config /run/familiard/tools/gitconfig) | grep -E 'ghs_|Authorization'; then exit 1; fi
        test "$(git ls-remote --get-url git@127.0.0.1:acme/lib-extra)" = git@127.0.0.1:acme/lib-extra
        test "$(ls /run/familiard/tools/git/repos/acme | xargs)" = "inner.git lib.git"
        finish Granted`,
    });
    expect(statusOn(await stage.assigned())).toContain("Granted");

    await stage.setHarness(`
      test ! -e ~/dependency; test ! -e /run/familiard/tools/git/repos; test ! -e /run/familiard/tools/git/submodules
      if grep -rsE 'private text|^table$' /workspace /run/familiard/home /run/familiard/source.git; then exit 1; fi
      finish Nothing`);
    const stolen = { "stolen.csv": pointerTo(objectFor("table\n")), ".gitattributes": LFS_ATTRIBUTES };
    const pull = await stage.openPull({ isFork: true, files: stolen });
    await stage.ask(pull, "@cody what is this?");
    expect(said(pull).join()).toMatch(
      /`read_repos` is withheld[\s\S]*pointer: `stolen.csv`[\s\S]*\nNothing\n/,
    );
  });
});

test("familiard run takes submodules and LFS objects from the person's checkout, and leaves new objects there", async () => {
  const stage = await setStage({
    harness: "grep -x lib lib/lib.txt; grep -x kept kept.csv; echo new > new.csv; finish Done",
  });
  const lib = await addLibrary(stage.github, "lib", { "lib.txt": "lib\n" });
  await stage.alice.push({
    ".gitattributes": LFS_ATTRIBUTES,
    "kept.csv": pointerTo(objectFor("kept\n")),
    ...(await submodules({ lib: ["../lib.git", lib], absent: ["../absent.git", "1".repeat(40)] })),
  });
  const repo = join(stage.folder, "project");
  const env = { GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null" };
  await execa("git", ["clone", "--quiet", stage.repo.gitDir, repo], { env });
  await execa("git", ["clone", "--quiet", lib.gitDir, join(repo, "lib")], { env });
  await writeFiles(repo, { [objectPath(".git/lfs", objectFor("kept\n"))]: "kept\n" });

  const { stdout } = await command(["run", "--repo", repo, "--json", "Add data"], {
    cwd: stage.folder,
    env: { MODEL_KEY: stage.variables.MODEL_KEY },
  });
  const { status, branch, notes } = JSON.parse(stdout);
  expect(status).toBe("done");
  expect(notes.join()).toContain("`absent`. The reason: your checkout lacks it");
  const shown = await execa("git", ["show", `${branch}:new.csv`], { cwd: repo });
  expect(`${shown.stdout}\n`).toBe(pointerTo(objectFor("new\n")));
  expect(await readFile(objectPath(join(repo, ".git/lfs"), objectFor("new\n")), "utf8")).toBe("new\n");
});
