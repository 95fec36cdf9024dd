import { readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { parseEnvironment } from "../src/config/environment.ts";
import { DEFAULT_POLICY } from "../src/config/policy.ts";
import { resolveAddress } from "../src/environment/git/addresses.ts";
import { fetchGitDependencies } from "../src/environment/git/dependencies.ts";
import { githubSources } from "../src/environment/git/github-sources.ts";
import { EXTRAS_LIMITS, fetchLinkedContent } from "../src/environment/git/linked-content.ts";
import { objectOf, pointerTo } from "../src/git/lfs-pointers.ts";
import { Mirrors } from "../src/git/mirrors.ts";
import { GitHubApp } from "../src/github/app.ts";
import { findRepository, lookUpRepository } from "../src/github/repositories.ts";
import { listen } from "../src/host/sockets.ts";
import { mergeLayers } from "../src/policy/merge.ts";
import { commit, commitOf } from "../src/simulator/github/git-storage.ts";
import { addLfsObject, lfsPathOf } from "../src/simulator/github/lfs-routes.ts";
import { startSimulatedGitHub } from "../src/simulator/github/simulated-github.ts";
import { untilTestEnds } from "./support/folders.ts";
import { addLibrary, LFS_ATTRIBUTES, submodules } from "./support/git-fixtures.ts";
import { setStage } from "./support/stage.ts";

const SOME_COMMIT = "1".repeat(40);

test.each([
  ["../lib.git", "https://github.test/acme/lib.git acme/lib"],
  ["../../Other/Lib/", "https://github.test/Other/Lib other/lib"],
  ["git@github.test:acme/lib.git", "https://github.test/acme/lib.git acme/lib"],
  ["ssh://git@github.test/acme/lib", "https://github.test/acme/lib acme/lib"],
  ["https://me@elsewhere.test/acme/lib?x#y", "https://elsewhere.test/acme/lib"],
  ["https://github.test@elsewhere.test/acme/lib", "https://elsewhere.test/acme/lib"],
  ["../../../../srv/lib", "https://github.test/srv/lib srv/lib"],
  ["https://me:password@elsewhere.test/lib", "refused"],
  ["git@elsewhere.test:acme/lib.git", "refused"],
  ["git://elsewhere.test/lib", "refused"],
  ["/srv/lib.git", "refused"],
  ["file:///srv/lib.git", "refused"],
  ["ext::true", "refused"],
  ["--upload-pack=true", "refused"],
  [undefined, "refused"],
])("the address %s is %s", (written, expected) => {
  const address = resolveAddress(written, "https://github.test/acme/app.git", new URL("https://github.test"));
  expect(address.url ? `${address.url} ${address.fullName ?? ""}`.trim() : address.kind).toBe(expected);
});

test("an installation can add to read_repos, and a repository can only take from it", () => {
  const layers = [
    { level: "installation", name: "a", block: { read_repos: ["lib", "acme/tools", "docs"] } },
    { level: "repository", name: "b", block: { read_repos: ["Acme/Lib", "tools", "secrets"] } },
  ];
  expect(mergeLayers(layers, []).policy.read_repos).toEqual(["lib", "acme/tools"]);
  expect(mergeLayers(layers, ["read_repos"]).policy.read_repos).toEqual([]);
});

/** The host's side alone: what it fetches for the default branch of `acme/app`. `elsewhere` is another git server. */
async function startFetching(repo) {
  const stage = await setStage({ repo });
  const config = parseConfig(JSON.stringify(stage.file), "familiard.yml");
  const github = new GitHubApp(parseEnvironment(stage.variables, config));
  const mirrors = new Mirrors(join(stage.folder, "mirrors"));
  const repository = await lookUpRepository(github, await findRepository(github, "acme/app"));
  const elsewhere = untilTestEnds(await startSimulatedGitHub(join(stage.folder, "elsewhere")));

  const sourcesFor = ({ hosts = [], operatorHosts = hosts, read_repos = [], ...reader } = {}) => {
    const policy = { ...DEFAULT_POLICY, "network.setup": hosts, read_repos };
    const run = {
      repository,
      trust: "maintainer",
      mirror: stage.repo.gitDir,
      policy,
      operatorHosts,
      ...reader,
    };
    return githubSources(run, { github, mirrors });
  };
  const fetch = async ({ limits, mayCache = true, ...options } = {}) => {
    const extras = await fetchLinkedContent(stage.repo.gitDir, await commitOf(stage.repo, "HEAD"), {
      sources: await sourcesFor(options),
      folder: stage.folder,
      signal: new AbortController().signal,
      limits: { ...EXTRAS_LIMITS, ...limits },
      mayCache,
    });
    return {
      ...extras,
      reasons: Object.fromEntries(extras.missing.map(({ path, reason }) => [path, reason])),
    };
  };
  const cached = () => readdir(mirrors.linkedContentOf(repository.id)).catch(() => []);
  return { ...stage, elsewhere, host: new URL(elsewhere.url).host, mirrors, sourcesFor, fetch, cached };
}

test.each([
  ["a maintainer's run on a private repository", true, {}, ["acme/open", "acme/closed"]],
  ["a collaborator's", true, { trust: "collaborator" }, ["acme/open", "acme/closed"]],
  ["an outsider's", true, { trust: "external" }, []],
  ["one on a fork's pull request", true, { isFork: true }, []],
  ["one on a public repository", false, {}, ["acme/open"]],
])("read_repos, for %s", async (_, isPrivate, reader, expected) => {
  const { github, sourcesFor } = await startFetching({ isPrivate });
  await addLibrary(github, "open", { a: "" });
  await addLibrary(github, "closed", { a: "" }, { isPrivate: true });
  await addLibrary(github, "unselected", { a: "" }, { isSelected: false });
  const sources = await sourcesFor({
    read_repos: ["open", "acme/closed", "unselected", "other/open"],
    ...reader,
  });

  expect(sources.readable.map(({ fullName }) => fullName)).toEqual(expected);
  expect(sources.notes.join()).toMatch(
    expected.length > 0 ? /^Left out of `read_repos`: \d of 4\. [^`]*$/ : /withheld/,
  );
  expect(sources.key === (await sourcesFor()).key).toBe(expected.length === 0);
});

describe("a submodule outside read_repos", () => {
  test("is fetched for a fork only from an address that the default branch has", async () => {
    const { alice, repo, folder, elsewhere, host, sourcesFor } = await startFetching();
    const addressed = async (name) => [
      `${elsewhere.url}/acme/${name}.git`,
      await addLibrary(elsewhere, name, { name }),
    ];
    const lib = await addressed("lib");
    await alice.push(await submodules({ lib }));
    const mainline = await commitOf(repo, "HEAD");
    await alice.push(await submodules({ lib, theirs: await addressed("theirs") }));
    const commits = { source: repo.gitDir, mainline, start: await commitOf(repo, "HEAD") };

    const notesFor = async (reader) => {
      const sources = await sourcesFor({ hosts: [host], ...reader });
      return (await fetchGitDependencies(commits, { sources, folder, signal: new AbortController().signal }))
        .notes;
    };
    expect(await notesFor({ isFork: true })).toEqual([expect.stringMatching(/empty submodule: `theirs`\./)]);
    expect(await notesFor({})).toEqual([]);
  });

  test("is fetched as a guest, if network.setup allows its host, whatever is cached", async () => {
    const { alice, elsewhere, host, fetch, cached, calls } = await startFetching();
    const lib = await addLibrary(elsewhere, "lib", { ".gitattributes": LFS_ATTRIBUTES });
    await commit(lib, "refs/heads/main", { "a.csv": await addLfsObject(lib, "a\n") });
    await alice.push(await submodules({ lib: [`${elsewhere.url}/acme/lib.git`, lib] }));

    const uncached = await fetch({ hosts: [host], mayCache: false });
    expect([uncached.reasons, uncached.submodules.size, await cached()]).toEqual([{}, 1, []]);
    expect(await readFile([...uncached.lfsObjects.values()][0], "utf8")).toBe("a\n");
    expect((await fetch()).reasons.lib).toContain("is not in `network.setup`");
    expect((await fetch({ hosts: [host], operatorHosts: [] })).reasons.lib).toContain("is a private address");
    expect(calls.filter(({ kind }) => kind !== "api")).toEqual([]);
  });

  test("gets no token, and no redirect or LFS link leads past the policy", async () => {
    const { alice, github, elsewhere, host, fetch } = await startFetching({ isPrivate: true });
    const requests = [];
    const record = (request, response) => {
      requests.push(request.url);
      response.end("a\n");
    };
    const unlisted = untilTestEnds(await listen(createServer(record)));
    const object = objectOf(Buffer.from("a\n"));
    elsewhere.interceptors.push(async ({ path }, proceed) => {
      if (path.startsWith("/moved"))
        return Response.redirect(`${unlisted.url}/info/refs?service=git-upload-pack`);
      if (!path.endsWith("/batch")) return proceed();
      return Response.json({ objects: [{ ...object, actions: { download: { href: unlisted.url } } }] });
    });
    const lib = await addLibrary(elsewhere, "lib", {
      ".gitattributes": LFS_ATTRIBUTES,
      "a.csv": pointerTo(object),
    });
    const closed = await addLibrary(github, "closed", { a: "" }, { isPrivate: true });
    await alice.push(
      await submodules({
        lib: [`${elsewhere.url}/acme/lib.git`, lib],
        gone: [`${elsewhere.url}/acme/lib.git`, SOME_COMMIT],
        moved: [`${elsewhere.url}/moved`, SOME_COMMIT],
        closed: ["../closed.git", closed],
        local: [closed.gitDir, closed],
      }),
    );

    expect((await fetch({ hosts: [host, new URL(github.url).host] })).reasons).toEqual({
      "lib/a.csv": expect.stringContaining("could not be reached"),
      gone: "its repository has no commit 1111111",
      moved: expect.stringContaining("which `network.setup` does not allow"),
      closed: "its server asks for credentials. If it is private, it must be in `read_repos`",
      local: "its address is not an HTTP or HTTPS one",
    });
    expect(requests).toEqual([]);
  });
});

test("nesting, number and size have limits, an object must match its pointer, and the cache is cleaned up", async () => {
  const { alice, repo, fetch, cached, mirrors, calls } = await startFetching();
  // The repository is its own submodule, three deep.
  for (let depth = 0; depth < 3; depth += 1)
    await alice.push(await submodules({ self: ["../app.git", repo] }));
  const many = Array.from({ length: 101 }, async (_, n) => [
    `many/${n}.csv`,
    await addLfsObject(repo, `${n}`),
  ]);
  await alice.push({
    ".gitattributes": LFS_ATTRIBUTES,
    "huge.csv": pointerTo({ oid: "0".repeat(64), size: 2 ** 40 }),
    "wrong.csv": await addLfsObject(repo, "right"),
    ...Object.fromEntries(await Promise.all(many)),
  });
  await writeFile(lfsPathOf(repo, objectOf(Buffer.from("right"))), "wrong");

  expect((await fetch({ limits: { depth: 2 } })).reasons).toEqual({
    "self/self/self": "submodules are fetched to a depth of 2",
    "huge.csv": "submodules and LFS files may take 2048 MB in all",
    "wrong.csv": "the object does not match its pointer",
  });
  calls.length = 0;
  expect((await fetch({ limits: { submodules: 1 } })).reasons["self/self"]).toBe("at most 1 are fetched");
  expect(calls.filter(({ method }) => method === "GET")).toHaveLength(1);

  const [idle, ...rest] = await cached();
  await utimes(join(mirrors.linkedContentOf(repo.id), idle), 0, 0);
  await mirrors.tidy();
  expect(await cached()).toEqual(rest);
  await mirrors.remove(repo.id);
  expect(await cached()).toEqual([]);
});
