// GitHub is slow to agree with itself, and refuses more than its API description says.

import { createServer } from "node:http";
import { schema } from "@octokit/graphql-schema";
import { buildClientSchema, graphql, parse, validate } from "graphql";
import { expect, test } from "vitest";
import { graphqlErrorIn, OPERATIONS } from "../../src/github/graphql.ts";
import { listen } from "../../src/host/sockets.ts";
import { command } from "../support/commands.ts";
import { untilTestEnds } from "../support/folders.ts";
import { startMemoryStage } from "../support/memory.ts";
import { LOGIN, said, setStage, startStage, statusOn } from "../support/stage.ts";

test("each GraphQL operation, and the simulator's answer to it, agrees with GitHub's published schema", async () => {
  const published = buildClientSchema(schema.json.data ?? schema.json, { assumeValid: true });
  const { github, repo, alice, openPull } = await setStage({
    repo: { rulesets: [{ branches: ["main"], rules: [{ type: "required_signatures" }], isClassic: true }] },
  });
  await github.addRepository({
    owner: "acme",
    name: ".github",
    roles: {},
    files: { "pull_request_template.md": "Why?" },
  });
  await github.webhooks.hold(async () => alice.review(await openPull(), { comments: [{ body: "Hm" }] }));
  const { token } = github.auth.mint(github.world.installationOf(repo), {
    repository_ids: [],
    repositories: [],
    permissions: github.world.granted,
  });
  const variables = {
    owner: "acme",
    repo: "app",
    number: 1,
    branch: "refs/heads/new",
    base: "refs/heads/main",
    id: `${repo.id}:1`,
  };

  for (const query of Object.values(OPERATIONS)) {
    expect(validate(published, parse(query))).toEqual([]);
    const request = {
      method: "POST",
      headers: { authorization: `token ${token}` },
      body: JSON.stringify({ query, variables }),
    };
    const { data } = await (await fetch(`${github.url}/api/graphql`, request)).json();
    // Executed on that answer, the query gives it back only if each field has the schema's type.
    const fieldResolver = (source, _args, _context, { path }) => source[path.key];
    expect(
      await graphql({
        schema: published,
        source: query,
        rootValue: data,
        variableValues: variables,
        fieldResolver,
      }),
    ).toEqual({ data });
  }
});

test.each([
  [{ type: "RATE_LIMITED" }, 429],
  [{ type: "RATE_LIMIT", code: "graphql_rate_limit" }, 429],
  [{ type: "NOT_FOUND" }, 404],
  [{ type: "FORBIDDEN" }, 403],
  [{ extensions: { code: "undefinedField" } }, 422],
  [{}, 502],
])("the GraphQL error %j counts as the status %d", (error, status) => {
  expect(graphqlErrorIn(JSON.stringify({ errors: [{ ...error, message: "No" }] }))).toEqual({
    status,
    message: "No",
  });
});

test("new tokens, lagging reads and GraphQL's rate limit delay a run, and nothing is lost or repeated", async () => {
  const stage = await startStage({ timings: { githubLagMs: 1500 } });
  stage.github.world.habits = { tokenDelayMs: 250, lagMs: 500, graphqlLimitEvery: 0 };
  let isLimited = false;
  stage.github.interceptors.push((call, proceed) => {
    stage.github.world.habits.graphqlLimitEvery = Number(!isLimited);
    isLimited ||= call.path.endsWith("graphql");
    return proceed();
  });
  for (const write of [/POST .*comments$/, /POST .*check-runs$/]) stage.fail(write, { after: true });
  const issue = await stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });
  await stage.settled();

  expect(statusOn(issue)).toContain("Cody opened");
  expect([stage.pulls().length, stage.pulls()[0].pull.reviewers, stage.repo.checkRuns.length]).toEqual([
    1,
    ["alice"],
    1,
  ]);
  const mayPush = [...stage.github.auth.tokens.values()].filter(
    ({ permissions }) => permissions.contents === "write",
  );
  expect(mayPush).toHaveLength(1);
});

test("a branch that GitHub refuses for a workflow which changed on the base is moved onto that", async () => {
  const stage = await startStage({
    harness: "pause; echo x > x; finish Done",
    repo: { files: { ".github/workflows/ci.yml": "a" } },
  });
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await stage.alice.push({ ".github/workflows/ci.yml": "b" });
  resume();
  await stage.settled();
  expect(statusOn(issue)).toMatch(/Cody opened[\s\S]*put on top/);
  expect(await stage.git("diff", "--name-only", "main", stage.pulls()[0].pull.head)).toBe("x");
});

test("no harness starts on a locked thread", async () => {
  const stage = await startStage();
  const issue = Object.assign(await stage.alice.openIssue({ title: "Bug" }), { isLocked: true });
  await stage.ask(issue, "@cody why?");
  const { items } = await stage.store().runs.page({ limit: 9 });
  expect(items).toMatchObject([
    { inputs: null, outcome: { status: "cancelled", cause: expect.stringContaining("is locked") } },
  ]);
});

test("a commit status that fails is fixed as a check is, and an App without that permission still works", async () => {
  const stage = await startStage({ harness: "context > context.md; finish Done" });
  await stage.assigned();
  const [pull] = stage.pulls();
  await stage.alice.setStatus(pull, { context: "jenkins", state: "error", description: "MARK-status" });
  await stage.settled();
  expect(await stage.git("show", `${pull.pull.head}:context.md`)).toMatch(
    /Check "jenkins"[\s\S]*MARK-status/,
  );

  const { world, webhooks } = stage.github;
  delete world.granted.statuses;
  world.events = world.events.filter((event) => event !== "status");
  stage.github.auth.tokens.clear();
  await stage.ask(pull, "@cody fix the rest");
  expect(said(pull)[1]).toContain("Cody pushed");

  // What GitHub sends when the App is registered, before any server runs.
  webhooks.url = "";
  await webhooks.greet();
  const { stdout } = await command(["doctor"], { cwd: stage.folder, env: stage.variables });
  expect(stdout).toMatch(
    /ok +permissions.*\nok +events.*\nwarn +statuses: read +The App works without this\. With it[\s\S]*ok +deliveries/,
  );
});

test("behind a relay, a delivery that it swallowed or spoiled is read from GitHub", async () => {
  const channel = untilTestEnds(
    await listen(
      createServer(({ method }, response) =>
        method === "POST"
          ? response.end()
          : response
              .writeHead(200, { "content-type": "text/event-stream" })
              .write("event: ready\ndata: {}\n\n"),
      ),
    ),
  );
  const stage = await startStage({
    variables: () => ({ WEBHOOK_PROXY_URL: channel.url }),
    timings: { relaySweepMs: 100 },
  });
  const { webhooks } = stage.github;
  const direct = webhooks.url;
  await expect.poll(() => stage.store().redeliveries.get("swept")).toBeDefined();
  webhooks.url = channel.url;
  const issue = await stage.alice.openIssue({ title: "\u001B[31mRed", body: "@cody help" });
  await expect.poll(() => said(issue)).toEqual([expect.stringContaining("Mention Cody")]);

  const headers = { "x-github-delivery": "d", "x-github-event": "issues", "x-hub-signature-256": "sha256=0" };
  await fetch(direct, { method: "POST", headers, body: "{}" });
  expect(stage.log.join()).toContain("The relay may have broken the signature");
});

test("a repository that stays out of its installation is purged, and one that comes back is not", async () => {
  const stage = await startMemoryStage({ timings: { removedRepositoryMs: 0 } });
  await stage.plant("repo/acme/app/style", "Tabs");
  const sweep = async (isSelected) => {
    stage.repo.isSelected = isSelected;
    await stage.stop();
    const before = Date.now();
    await stage.start();
    await expect.poll(() => stage.store().absences.get("swept")).toBeGreaterThanOrEqual(before);
    return (await stage.store().memories.namespaces()).filter(({ scope }) => scope === "repo").length;
  };
  expect([await sweep(false), await sweep(true), await sweep(false), await sweep(false)]).toEqual([
    1, 1, 1, 0,
  ]);
});

test("a sign-in that is begun at 127.0.0.1 ends signed in, at the App's callback on localhost", async () => {
  const stage = await startStage();
  const { origin, port } = new URL(stage.github.webhooks.url);
  Object.assign(stage.github.world, {
    signedIn: "alice",
    callbackUrl: `http://localhost:${port}/sign-in/callback`,
  });
  const jars = new Map();
  let url = new URL(`${origin}/sign-in/github?next=/usage`);
  for (let hops = 0; hops < 9; hops += 1) {
    const response = await fetch(url.href.replace("//localhost", "//127.0.0.1"), {
      redirect: "manual",
      headers: { cookie: jars.get(url.host) ?? "" },
    });
    const cookies = response.headers.getSetCookie().map((each) => each.split(";")[0]);
    if (cookies.length > 0) jars.set(url.host, cookies.join("; "));
    if (!response.headers.has("location"))
      return expect([url.href, response.status]).toEqual([`http://localhost:${port}/usage`, 200]);
    url = new URL(response.headers.get("location"), url);
  }
  expect.unreachable("The redirects do not end.");
});
