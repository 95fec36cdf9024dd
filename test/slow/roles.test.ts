// Asks every page, route and thread command as each role. Nothing of another repository or installation may show or change.

import { expect, test } from "vitest";
import { exportMemory } from "../../src/memory/archive.ts";
import { namespaceId } from "../../src/store/memory-records.ts";
import { startDashboard } from "../support/dashboard.ts";
import { said } from "../support/stage.ts";

/** Whose text each role may see. `own` is acme/app, `sibling` another of acme's, and `foreign` another account's. */
const ROLES = [
  { login: "rita", sees: ["own-run"] },
  { login: "tom", sees: ["own-run"] },
  { login: "alice", sees: ["own-memory", "own-run"] },
  { login: "ada", sees: ["own-memory", "own-run", "shared-memory"] },
  { login: "mallory", sees: [] },
];
const THEIRS = /acme\/sibling|other\/foreign|secret-(sibling|foreign)/;

test("no role reaches what is another repository's or installation's", async () => {
  const stage = await startDashboard({
    harness: `pause; grep -o 'MARK-[a-z]*-run' "$BRIEF" | head -1 > CODEOWNERS; finish Done`,
    model: () => ({ say: "Hello" }),
    repo: { isPrivate: true, roles: { alice: "write", ada: "admin", tom: "triage", rita: "read" } },
    memory: {
      write_scopes: ["repo", "tenant_shared"],
      denied: ["repo/acme/sibling/secret-sibling", "repo/other/foreign/secret-foreign"],
    },
    config: { policy: { read_repos: ["other/foreign"] } },
  });
  stage.github.world.hasRateLimits = false;
  const add = (owner, name, roles) =>
    stage.github.addRepository({ owner, name, roles, isPrivate: true, files: { a: "a" } });
  await add("acme", ".github", { ada: "admin" });
  await add("third", "party", { mallory: "admin" });
  const repos = {
    own: stage.repo,
    sibling: await add("acme", "sibling", { sam: "admin" }),
    foreign: await add("other", "foreign", { olga: "admin" }),
  };

  const places = {};
  for (const [name, login] of [
    ["own", "alice"],
    ["sibling", "sam"],
    ["foreign", "olga"],
  ]) {
    const repo = repos[name];
    const person = stage.github.person(repo, login);
    const issue = await person.openIssue({ title: `Fix MARK-${name}-run` });
    await person.comment(issue, "@cody fix this");
    await stage.settled();
    const space = await stage.namespaceOf(repo);
    const root = `repo/${repo.owner}/${repo.name}/`;
    await stage.plant(`${root}note`, `MARK-${name}-memory`, { space, pending: true, stale: true });
    await stage.say("@cody forget gone", { repo, login });
    const [[run], [entry]] = [await stage.runsOn(issue), await stage.entries(space)];
    places[name] = {
      repository: `${repo.owner}/${repo.name}`,
      run: run.id,
      entry: entry.id,
      space: namespaceId(space),
      root,
    };
  }
  const sharedKey = `tenant/${stage.tenant.installationId}/note`;
  await stage.plant(sharedKey, "MARK-shared-memory", { space: stage.tenant });
  const state = async () => [
    await exportMemory(stage.store().memories),
    (await stage.store().runs.page({ limit: 50 })).items,
  ];
  const before = await state();

  const pagesOf = ({ repository, run }) => [
    ...["", "/log", "/change.patch", "/change.bundle", "/files/0"].map((part) => `/runs/${run}${part}`),
    `/memory/forget?repository=${repository}&key=note`,
    `/runs?q=${repository}%231&repository=${repository}`,
    ...[`/runs/${run.slice(0, 4)}`, `/runs?q=${run.slice(0, 8)}`],
    ...["/runs", "/memory", "/policy", "/usage", "/audit"].map((path) => `${path}?repository=${repository}`),
  ];
  const LISTS =
    "/ /runs /runs?q=fix /runs?state=held /runs?state=question /runs?state=plan /memory/forget /runs/new /memory /memory?state=stale /memory?state=denied /memory/new /usage /usage?familiar=cody /audit /audit?person=sam";
  const formsOf = ({ repository, run, entry, space, root }) => [
    ...["cancel", "retry", "release", "answer", "go"].map((verb) => [
      `/runs/${run}/${verb}`,
      { round: 0, answer: "Yes" },
    ]),
    ...["approve", "reject", "confirm", "forget", "correct"].map((verb) => [
      `/memory/${verb}`,
      { space, id: entry, text: "New" },
    ]),
    ["/memory/allow", { space, id: `${root}gone` }],
    ["/memory/forget", { space: places.own.space, id: entry }],
    ["/memory/new", { repository, name: "new", text: "New" }],
    ["/runs/new", { repository, task: "Do it" }],
  ];
  const commandsOf = ({ run, entry, root }) => [
    ...["cancel", "retry", "release"].map((verb) => `${verb} ${run}`),
    ...["approve", "reject", "confirm", "forget"].map((verb) => `${verb} ${entry} ${root}note`),
    `allow ${root}gone`,
  ];

  for (const { login, sees } of ROLES) {
    const { get, post } = await stage.sessionOf(login);
    const mayWrite = sees.includes("own-memory");
    const forbidden = mayWrite ? [places.sibling, places.foreign] : Object.values(places);
    const texts = [];
    for (const path of [...LISTS.split(" "), ...Object.values(places).flatMap(pagesOf)]) {
      const { text } = await get(path);
      // A page may repeat what it was asked for.
      expect(
        text.replaceAll(/(value|href|data-path)="[^"]*"/g, path.includes("repository=") ? "" : "$&"),
        `${login} ${path}`,
      ).not.toMatch(THEIRS);
      texts.push(text);
    }
    for (const [path, form] of forbidden.flatMap(formsOf)) texts.push((await post(path, form)).text);
    for (const path of ["runs", "memory", "usage", "audit"])
      expect((await get(`/api/v1/${path}`)).status).toBe(401);

    const issue = await stage.alice.openIssue({ title: "A thread" });
    const shared =
      login === "ada" ? [] : [`forget ${sharedKey}`, `forget tenant/${stage.tenant.installationId}/`];
    const reading = mayWrite ? ["status", "memory"] : ["status", "go", "remember: x"];
    for (const words of [...forbidden.flatMap(commandsOf), ...shared, ...reading])
      await stage.as(login).comment(issue, `@cody ${words}`);
    await stage.settled();

    const marks = [...texts, ...said(issue)].join().match(/(?<=MARK-)\w+-\w+/g) ?? [];
    expect([...new Set(marks)].sort(), login).toEqual(sees);
    expect(await state(), login).toEqual(before);
  }
});
