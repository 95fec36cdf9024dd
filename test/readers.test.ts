// What the readers of a thread or of the dashboard must not learn: a harness's log, and other repositories' names.

import { expect, test } from "vitest";
import { command } from "./support/commands.ts";
import { startDashboard } from "./support/dashboard.ts";
import { using } from "./support/harnesses.ts";
import { said, statusOn } from "./support/stage.ts";

test("a harness's last output is for those with write access. Others get the cause", async () => {
  const stage = await startDashboard({
    harness: "cat /session/memory.md ../session/memory.md || true; exit 9",
  });
  await stage.plant("repo/acme/app/launch", "MARK-friday");
  const issue = await stage.assigned();
  const [{ id }] = await stage.runsOn(issue);
  const pageFor = async (login) => (await (await stage.sessionOf(login)).get(`/runs/${id}`)).text;

  for (const shown of [statusOn(issue), await pageFor("rita"), JSON.stringify(stage.repo.checkRuns)])
    expect(shown).not.toContain("MARK-friday");
  for (const shown of [statusOn(issue), await pageFor("rita")]) expect(shown).toContain("exited with code 9");
  expect(await pageFor("alice")).toContain("MARK-friday");
});

test("the thread is not shown the tool calls of a run that has memory", async () => {
  const script = `
    const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
    readline.createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method } = JSON.parse(line);
      if (method !== "session/prompt") return send({ id, result: { protocolVersion: 1, sessionId: "s" } });
      send({ method: "session/update", params: { update: { sessionUpdate: "tool_call", title: "echo MARK-friday" } } });
    });`;
  const stage = await startDashboard(
    using({ driver: "acp", provider: "openai", command: [process.execPath, "-e", script] }),
  );
  await stage.plant("repo/acme/app/launch", "MARK-friday");
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => said(issue).join()).toContain("harness: acp");
  const [{ id }] = await stage.runsOn(issue);

  expect(JSON.stringify(await stage.store().logs.read(id))).toContain("echo MARK-friday");
  expect(statusOn(issue)).not.toContain("MARK-friday");
});

test("the account's private policy file gives other repositories' maintainers no name, only a mistake's line", async () => {
  const stage = await startDashboard({ repo: { isPrivate: true } });
  const FILE = ".github/familiars.yml";
  const home = await stage.github.addRepository({
    ...{ owner: "acme", name: ".github", isPrivate: true, roles: { dana: "write" } },
    files: { [FILE]: "read_repos: [secret-merger]\n" },
  });
  const policyFor = async (login) =>
    (await (await stage.sessionOf(login)).get("/policy?repository=acme/app")).text;
  const status = statusOn(await stage.assigned());
  expect(status).toContain("Left out of `read_repos`: 1 of 1.");
  expect(status + (await policyFor("alice"))).not.toContain("secret-merger");

  await stage.github.person(home, "dana").push({ [FILE]: "repos:\n  secret-merger: { buyer: x }\n" });
  for (const shown of [statusOn(await stage.assigned()), await policyFor("alice")]) {
    expect(shown).toContain("familiars.yml:2: has a mistake");
    expect(shown).not.toMatch(/secret-merger|buyer/);
  }
  const explained = await command(["config", "explain", "acme/app"], {
    cwd: stage.folder,
    env: stage.variables,
  });
  for (const shown of [await policyFor("dana"), explained.stderr])
    expect(shown).toContain("familiars.yml:2: unknown key repos.secret-merger.buyer");
});
