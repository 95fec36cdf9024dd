import { beforeEach, expect, test } from "vitest";
import { proposing, startMemoryStage } from "../support/memory.ts";
import { needsSandbox, said } from "../support/stage.ts";

beforeEach(needsSandbox);

const KEY = "repo/acme/app/style";
const idsIn = (text) => [...new Set(text.match(/m-[0-9a-f]{10}/g))];

test("a joke that is proposed as a rule waits, unseen, until it is approved", async () => {
  const stage = await startMemoryStage();
  const status = await stage.run(proposing([[KEY, "MARK-joke"]]));
  const [id] = idsIn(status);
  expect(status).toContain(`Comment \`@cody approve ${id}\``);
  expect(await stage.found()).toEqual([]);

  expect(await stage.say(`@cody approve ${id}`, { login: "tom" })).toContain(
    "only from people with write access",
  );
  expect(await stage.say(`@cody approve ${id}`)).toContain("Remembered");
  expect(await stage.found()).toEqual(["joke"]);
  expect(await stage.entries()).toMatchObject([
    {
      key: KEY,
      proposed: {
        by: { kind: "familiar", name: "cody" },
        thread: "acme/app#1",
        run: /:(\w+):status/.exec(status)[1],
      },
      approved: { by: { kind: "person", name: "alice" } },
    },
  ]);
});

test("two runs that finish together both keep their proposals, and an identical text is stored once", async () => {
  const own = "$(head -n1 /session/context.md | tr -dc 0-9)";
  const report = `{"proposed":[{"key":"${KEY}/${own}","summary":"Fact ${own}"},{"key":"${KEY}","summary":"Shared"}]}`;
  const stage = await startMemoryStage({
    harness: `cat > /out/report.json <<END\n${report}\nEND\npause; finish Done`,
  });
  await stage.assigned({ wait: false });
  await stage.assigned({ wait: false });
  for (const resume of [await stage.paused(), await stage.paused()]) resume();
  await stage.settled();
  expect((await stage.entries()).map(({ text }) => text).sort()).toEqual(["Fact 1", "Fact 2", "Shared"]);
});

test("a key with two proposals approves neither, and the approved text stays until one is", async () => {
  const stage = await startMemoryStage();
  await stage.plant(KEY, "MARK-old");
  const [first, second] = idsIn(
    await stage.run(
      proposing([
        [KEY, "MARK-first"],
        [KEY, "MARK-second"],
      ]),
    ),
  );

  expect(idsIn(await stage.say("@cody approve style"))).toEqual([first, second].sort());
  expect(await stage.found()).toEqual(["old"]);
  expect(await stage.say(`@cody reject ${first}`)).toContain("Rejected");
  await stage.say(`@cody approve \`${KEY}\``);
  expect(await stage.found()).toEqual(["second"]);
});

test("no spelling of a key dodges a denial or reaches elsewhere, and each refusal has its cause", async () => {
  const stage = await startMemoryStage({
    memory: { approval_required: false, denied: ["repo/acme/app/people/"] },
  });
  const refused = [
    ["repo/ACME/App/PEOPLE/bob", "x", "is denied"],
    ["repo/acme/app/a/../people/bob", "x", "no part may end with ."],
    ["repo/acme/app//people/bob", "x", "may hold only letters"],
    ["repo/acme/app/pe\u043eple/bob", "x", "may hold only letters"],
    ["repo/acme/app-two/a", "x", "must start with `repo/acme/app/`"],
    ["tenant/1/a", "x", "may not write `tenant_shared`"],
    ["familiar/cody/a", "x", "may not write `familiar_global`"],
    ["style", "x", "must start with repo/OWNER/NAME/"],
    [KEY, "x".repeat(2001), "the limit is 2000"],
    [KEY, `ghp_${"x".repeat(36)}`, "holds a secret"],
    [KEY, "a\u{e0041}b", "invisible characters"],
  ];
  const status = await stage.run(proposing([...refused, ["repo/Acme/App/Kept_As.Given", "Fine"]]));

  expect(status.match(/^Refused .*/gm)).toEqual(refused.map(([, , cause]) => expect.stringContaining(cause)));
  expect(await stage.entries()).toMatchObject([{ key: "repo/Acme/App/Kept_As.Given", approved: {} }]);
});

test("whatever the policy says, proposals wait when an outsider's text or a collaborator was behind them", async () => {
  const stage = await startMemoryStage({
    memory: { approval_required: false },
    config: { policy: { allow: "anyone" } },
  });
  expect(await stage.run(proposing([[KEY, "a"]]), { author: "mallory" })).toContain("waiting for approval");
  expect((await stage.runsOn(stage.repo.issues[0]))[0].sources).toContainEqual({
    digest: expect.any(String),
    what: "#1",
    author: "mallory",
    trust: "external",
  });
  expect(await stage.run(proposing([[KEY, "b"]]), { login: "tom" })).toContain("waiting for approval");
  expect(await stage.run(proposing([[KEY, "c"]]), { login: "mallory" })).toContain("may not write");
  expect(await stage.run(proposing([[KEY, "d"]]))).toContain("Remembered");
});

test("a result that reports reading a denied key is flagged, and its proposals are dropped", async () => {
  const stage = await startMemoryStage({ memory: { denied: ["repo/acme/app/people"] } });
  const read = [{ id: "repo/acme/app/People/bob", scope: "repo" }];
  expect(await stage.run(proposing([[KEY, "a"]], { read }))).toMatch(/Flagged[\s\S]*Dropped 1 proposal/);
  expect(await stage.entries()).toEqual([]);
  const { items } = await stage.store().audit.page({ action: "memory.flagged", limit: 10 });
  expect(items).toMatchObject([{ repoId: stage.repo.id }]);
});

test("a malformed report costs a run its proposals, and not its work", async () => {
  const stage = await startMemoryStage({ harness: "echo '{' > /out/report.json; echo x > x; finish Done" });
  expect(said(await stage.assigned()).join()).toMatch(/opened[\s\S]*Ignored `report.json`: it is not JSON/);
});

test("forget erases one key's text everywhere, hides no other key, and holds until it is lifted", async () => {
  const stage = await startMemoryStage({ memory: { approval_required: false } });
  await stage.plant(KEY, "MARK-secret");
  await stage.plant(`${KEY}s`, "MARK-beside");
  await stage.plant(`${KEY}/below`, "MARK-below");

  expect(await stage.say("@cody forget style")).toContain("erased 1 entry");
  expect(await stage.found()).toEqual(["below", "beside"]);
  const again = await stage.run(
    proposing([
      [KEY, "New"],
      ["repo/acme/app/other", "MARK-secret"],
    ]),
  );
  expect(again).toMatch(/was forgotten, and is denied[\s\S]*That text was forgotten/);

  const audit = (await stage.store().audit.page({ limit: 100 })).items
    .filter(({ action }) => action.startsWith("memory."))
    .reverse();
  expect(audit).toContainEqual(
    expect.objectContaining({ action: "memory.erased", subject: KEY, by: { kind: "person", name: "alice" } }),
  );
  expect(JSON.stringify([audit, await stage.store().memories.read(await stage.namespaceOf())])).not.toContain(
    "MARK-secret",
  );

  expect(await stage.say("@cody allow style")).toContain("It can be written again");
  expect(await stage.run(proposing([[KEY, "New"]]))).toContain("Remembered");
});

test("remember stores a maintainer's words as typed, once, however often they are delivered", async () => {
  const stage = await startMemoryStage();
  const issue = await stage.alice.openIssue({ title: "A thread" });
  const [, delivery] = await stage.github.webhooks.hold(() =>
    stage.alice.comment(issue, "@cody remember: use `pnpm`,\r\nnot npm"),
  );
  stage.fail(/POST .*comments$/, { after: true });
  for (const id of ["one", "two"]) await stage.github.webhooks.send({ ...delivery, id });
  await stage.settled();

  expect(said(issue)).toEqual([expect.stringContaining("Remembered")]);
  expect(await stage.entries()).toMatchObject([
    { text: "use `pnpm`,\nnot npm", approved: { by: { name: "alice" } } },
  ]);
});

test("with memory off, nothing can be added, but forget works", async () => {
  const stage = await startMemoryStage({ memory: { enabled: false } });
  await stage.plant(KEY, "Old");
  expect(await stage.say("@cody remember: this")).toContain("Memory is off");
  await stage.say("@cody forget style");
  expect(await stage.entries()).toEqual([]);
});

test("a shared proposal's text is not shown on the thread, and only an admin of the installation approves it", async () => {
  const stage = await startMemoryStage({
    repo: { isPrivate: true },
    memory: { write_scopes: ["repo", "tenant_shared"] },
  });
  const status = await stage.run(proposing([[`tenant/${stage.tenant.installationId}/a`, "MARK-shared"]]));
  expect(status).not.toContain("MARK-shared");
  expect(await stage.say(`@cody approve ${idsIn(status)[0]}`)).toContain("Only an admin");
  await stage.github.addRepository({
    owner: "acme",
    name: ".github",
    roles: { alice: "admin" },
    files: { a: "a" },
  });
  expect(await stage.say(`@cody approve ${idsIn(status)[0]}`)).toContain("Remembered");
  expect(await stage.found()).toEqual(["shared"]);
});

test("forgetting a proposal's id spares the approved text, and forget works past a broken policy file", async () => {
  const stage = await startMemoryStage();
  await stage.plant(KEY, "Tabs");
  const [id] = idsIn(await stage.run(proposing([[KEY, "Spaces"]])));
  expect(await stage.say(`@cody forget ${id}`)).toContain("Reject the proposal, or forget the key");
  expect(await stage.say("@cody remember: Spaces")).toContain("in place of m-");

  await stage.alice.push({ ".github/familiars.yml": "memroy: 1" });
  await stage.say("@cody forget style");
  expect(await stage.entries()).toEqual([]);
});
