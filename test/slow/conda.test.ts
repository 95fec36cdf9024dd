// Toolchains and servers that micromamba installs from conda-forge.

import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { afterAll, expect, test, vi } from "vitest";
import { findMicromamba, ToolchainCache } from "../../src/environment/toolchains/cache.ts";
import { removeTree } from "../../src/host/folders.ts";
import { testFolder } from "../support/folders.ts";
import { CI, job, workflow } from "../support/plans.ts";
import { registryPolicy } from "../support/registries.ts";
import { startRunner } from "../support/runner.ts";
import { needsSandbox } from "../support/stage.ts";

vi.setConfig({ testTimeout: 10 * 60_000 });

const toolchains = await mkdtemp(`${tmpdir()}/toolchains-`);
afterAll(() => removeTree(toolchains));

const OTHER_NODE = process.versions.node.startsWith("24.") ? 22 : 24;
const nodeProject = (version) => ({
  ".nvmrc": `${version}\n`,
  "package.json": JSON.stringify({ scripts: { test: `node --version | grep ^v${version}` } }),
});

async function solve(context, { files = { "README.md": "" }, policy, cache, ...options }) {
  needsSandbox(context);
  context.skip(!(await findMicromamba()), "no micromamba");
  const config = {
    cache,
    policy: { setup: "auto", verify: "auto", prove: false, ...(await registryPolicy()), ...policy },
  };
  const runner = await startRunner({ repo: { files }, config, toolchains, ...options });
  return { ...(await runner.solve()), runner };
}

test("the Node that .nvmrc names is installed once, and no run can change it", async (context) => {
  const harness = `{ node --version; real=$(readlink -f "$(command -v node)"); touch "$real" "\${real%/*}/x" 2>&1 || :; ls "\${real%/*/env/*}" | wc -l; } > seen; finish Done`;
  const first = await solve(context, { files: nodeProject(OTHER_NODE), harness });
  expect(first.verification.kind).toBe("passed");
  expect(await first.runner.git("show", "work:seen")).toMatch(
    new RegExp(`^v${OTHER_NODE}.*\n(.*Read-only.*\n){2}1$`),
  );

  const second = await solve(context, { files: nodeProject(OTHER_NODE), policy: { network: { setup: [] } } });
  expect([second.verification.kind, second.notes]).toEqual(["passed", []]);
});

test.for([
  [
    "conda-forge has no such version",
    { files: nodeProject(99) },
    /asks for `node 99`, but [\d.]+ is used\. conda-forge does not have it/,
  ],
  [
    "the policy allows no host",
    { files: nodeProject(18), policy: { network: { setup: [] } } },
    /`network.setup` does not allow/,
  ],
  ["the cache has no room", { files: nodeProject(18), cache: { toolchains_mb: 0 } }, /`cache.toolchains_mb`/],
])("when %s, the difference is named", async ([, options, note], context) => {
  expect((await solve(context, options)).notes).toEqual([expect.stringMatching(note)]);
});

test("a workflow installs into the Python that it sets up, and its tests reach Postgres as the image would have it", async (context) => {
  const db = {
    image: "postgres:16-alpine",
    ports: ["5433:5432"],
    env: { POSTGRES_USER: "app", POSTGRES_PASSWORD: "it's", POSTGRES_DB: "my-db" },
  };
  const steps = [
    { uses: "actions/setup-python@v5", with: { "python-version": "3.12" } },
    { uses: "astral-sh/setup-uv@v6" },
    "uv pip install --system pg8000",
    "python test.py",
  ];
  const script = `import sys, pg8000.native as pg
assert sys.version.startswith("3.12")
print(pg.Connection("app", password="it's", port=5433, database="my-db").run("show server_version"))`;
  const files = { [CI]: workflow({ test: job(steps, { services: { db } }) }), "test.py": script };
  const { verification, runner } = await solve(context, {
    files,
    harness: "python test.py > seen; finish Done",
  });
  expect(verification).toMatchObject({ kind: "passed" });
  expect(await runner.git("show", "work:seen")).toMatch(/^\[\['16\./);
});

test.for([
  ["redis:8", {}, "redis-cli info server | grep redis_version:8"],
  [
    "mysql:8",
    { MYSQL_ROOT_PASSWORD: "r", MYSQL_DATABASE: "app", MYSQL_USER: "u", MYSQL_PASSWORD: "p'" },
    `mysql -h 127.0.0.1 -u u "-pp'" app -e 'create table t (a int)' && mysql -h 127.0.0.1 -u root -pr app -e 'select * from t'`,
  ],
  [
    "mongo:7",
    { MONGO_INITDB_ROOT_USERNAME: "u", MONGO_INITDB_ROOT_PASSWORD: "p" },
    `"$(dirname "$(command -v mongod)")/python3" -c 'import pymongo; pymongo.MongoClient("mongodb://u:p@localhost").app.t.insert_one({})'`,
  ],
])("the policy's one line starts %s", async ([image, env, check], context) => {
  const policy = { setup: [], verify: [check], services: { db: image }, env };
  expect((await solve(context, { policy })).verification).toMatchObject({ kind: "passed" });
});

test.for([
  ["ruby", "3.3", "ruby -ropenssl -e 'exit RUBY_VERSION.start_with? %q(3.3)'"],
  ["php", "8.1", "php -r 'exit((int) (PHP_MINOR_VERSION !== 1));'"],
])("the policy's toolchains give its own commands %s %s", async ([name, version, check], context) => {
  const policy = { setup: [], verify: [check], toolchains: { [name]: version } };
  expect((await solve(context, { policy })).verification).toMatchObject({ kind: "passed" });
});

test("past its limit, the cache removes the least recently used, but none that may be in use", async () => {
  const cache = new ToolchainCache(await testFolder(), 2);
  for (const name of ["a", "b", "c"])
    await cache.add({ name, askedFor: "*" }, undefined, async () => "1.0.0");
  expect([await cache.tidy(), (await cache.list()).length]).toEqual([false, 3]);

  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 24 * 60 * 60_000);
  const hasRoom = await cache.tidy().finally(() => clock.mockRestore());
  expect([hasRoom, (await cache.list()).map(({ name }) => name)]).toEqual([true, ["c"]]);
});
