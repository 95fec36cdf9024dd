import { generateKeyPairSync } from "node:crypto";
import { createAppAuth } from "@octokit/auth-app";
import { expect, test } from "vitest";
import { startSimulatedGitHub } from "../src/simulator/github/simulated-github.ts";
import { testFolder, untilTestEnds } from "./support/folders.ts";
import { departuresOf } from "./support/openapi.ts";

// The other tests mean little unless the simulation refuses what GitHub would.

async function start() {
  const github = untilTestEnds(await startSimulatedGitHub(await testFolder()));
  const repo = await github.addRepository({ owner: "acme", name: "app", roles: {}, files: { a: "a" } });
  github.world.addIssue(repo, { user: null, title: "Bug", body: null });
  const call = (token, path, body) =>
    fetch(github.variables.GITHUB_API_URL + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `bearer ${token}` },
      body: JSON.stringify(body),
    });
  const token = (permissions, repository_ids = []) =>
    github.auth.mint(github.world.installationOf(repo), { permissions, repository_ids, repositories: [] })
      .token;
  const comment = async (as, body = "Hello") =>
    (await call(as, "/repos/acme/app/issues/1/comments", { body })).status;
  return { github, call, token, comment };
}

test("only the App's own key and id make a JWT, and it grants no more than app.yml", async () => {
  const { github, call } = await start();
  const otherKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
    type: "pkcs8",
    format: "pem",
  });
  const jwt = async (variables) =>
    (await createAppAuth({ appId: variables.APP_ID, privateKey: variables.PRIVATE_KEY })({ type: "app" }))
      .token;
  const mint = async (variables, permissions) =>
    (
      await call(
        await jwt(variables),
        `/app/installations/${github.world.installations.get("acme")}/access_tokens`,
        { permissions },
      )
    ).status;

  expect(await mint(github.variables, { contents: "write" })).toBe(201);
  expect(await mint(github.variables, { workflows: "write" })).toBe(422);
  expect(await mint({ ...github.variables, PRIVATE_KEY: otherKey }, {})).toBe(401);
  expect(await mint({ ...github.variables, APP_ID: "1" }, {})).toBe(401);
});

test("a token has its permissions, its repositories and its hour", async () => {
  const { github, token, comment } = await start();
  const valid = token({ issues: "write" });
  expect(await comment(valid)).toBe(201);
  expect(await comment(token({ issues: "read" }))).toBe(403);
  const other = await github.addRepository({ owner: "acme", name: "other", roles: {}, isPrivate: true });
  expect(await comment(token({ issues: "write" }, [other.id]))).toBe(404);
  const fetchAnonymously = (name) =>
    fetch(`${github.url}/acme/${name}.git/info/refs?service=git-upload-pack`);
  expect((await fetchAnonymously("app")).status).toBe(200);
  expect((await fetchAnonymously("other")).status).toBe(401);
  github.world.skip(3_600_001);
  expect(await comment(valid)).toBe(401);
});

test("bodies have a limit, writes have a rate, and lists have pages", async () => {
  const { github, call, token, comment } = await start();
  const valid = token({ issues: "write" });
  expect(await comment(valid, "x".repeat(65_537))).toBe(422);
  github.world.skip(60_000);
  const statuses = [];
  for (let count = 0; count < 81; count += 1) statuses.push(await comment(valid));
  expect(statuses).toEqual([...Array(80).fill(201), 403]);

  const response = await call(valid, "/repos/acme/app/issues/1/comments");
  expect(await response.json()).toHaveLength(30);
  expect(response.headers.get("link")).toMatch(/page=2>; rel="next"/);
});

test("a request that departs from GitHub's description is noticed", () => {
  const post = { method: "POST", path: "/repos/a/b/pulls", query: {}, body: { head: "x", base: "y" } };
  expect(departuresOf(post)).toEqual([]);
  for (const change of [
    { path: "/repos/a/b/pull" },
    { query: { x: "1" } },
    { body: { head: "x" } },
    { body: { ...post.body, drat: true } },
  ]) {
    expect(departuresOf({ ...post, ...change })).toHaveLength(1);
  }
});
