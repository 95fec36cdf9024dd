import { createServer } from "node:http";
import { expect, test } from "vitest";
import { listen } from "../src/host/sockets.ts";
import { commit } from "../src/simulator/github/git-storage.ts";
import { onBothBackends } from "./support/backends.ts";
import { untilTestEnds } from "./support/folders.ts";
import { statusOn } from "./support/stage.ts";

/** A server of the test's own, which counts its visitors. */
async function startHost() {
  const host = { visits: 0 };
  const server = createServer((_, response) => response.end(`visit ${++host.visits}`));
  return Object.assign(host, { address: new URL(untilTestEnds(await listen(server)).url).host });
}

/** Prints the status that the proxy gives for a host, by a plain request and by a tunnel. */
const VISIT = `visit() { node -e '
  const { hostname: host, port } = new URL(process.env.HTTP_PROXY), target = process.argv[1];
  http.get({ host, port, path: "http://" + target }, (plain) =>
    http.request({ host, port, method: "CONNECT", path: target }).end().on("connect", (tunnel) => {
      console.log(plain.statusCode, tunnel.statusCode); process.exit();
    }));' "$1"; }`;

onBothBackends((startStage, { startRunner }) => {
  test("a run reaches only the hosts listed for its stage, and a private one only if the operator names it", async () => {
    const [listed, forSetup, unlisted, unnamed] = await Promise.all([
      startHost(),
      startHost(),
      startHost(),
      startHost(),
    ]);
    const network = {
      setup: [forSetup.address],
      run: [listed.address, `*:${unnamed.address.split(":")[1]}`],
    };
    const visits = [listed, forSetup, unlisted, unnamed].map(({ address }) => `visit ${address}`).join("; ");
    const runner = await startRunner({
      harness: `${VISIT}; { cat "$HOME/setup"; ${visits}; } | finish -`,
      config: { policy: { network, setup: [`${VISIT}; visit ${forSetup.address} > "$HOME/setup"`] } },
    });
    const wanted = [listed, unlisted, unnamed].map(({ address }) => address);
    await runner.setPolicy(JSON.stringify({ network: { run: wanted } }));
    const { told: status } = await runner.solve();

    expect(status.match(/^\d+ \d+$/gm)).toEqual(["200 200", "200 200", "403 403", "403 403", "403 403"]);
    expect([listed, forSetup, unlisted, unnamed].map(({ visits }) => visits)).toEqual([1, 1, 0, 0]);
    expect(status).toContain(
      `Blocked: \`${forSetup.address}\`, \`${unlisted.address}\`. To allow a host, the operator lists it in \`network.run\`.`,
    );
    expect(status).toContain(`Blocked: \`${unnamed.address}\`. That leads to a private address`);
  });

  test("a program that ignores NO_PROXY reaches the model through the proxy, and only as the harness", async () => {
    const ask = `node -e '(async () => {
      const { hostname: host, port, host: own } = new URL(process.env.HTTP_PROXY), path = "/v1/responses";
      const [, socket] = await events.once(http.request({ host, port, method: "CONNECT", path: own }).end(), "connect");
      for (const way of [{ host, port, path: "http://" + own + path }, { path, createConnection: () => socket }])
        console.log((await events.once(http.request({ ...way, method: "POST" }).end(JSON.stringify({ input: "?" })), "response"))[0].statusCode);
      process.exit();
    })()'`;
    const stage = await startRunner({
      harness: `${ask} > seen; finish - < seen`,
      model: () => ({ say: "Here." }),
      config: { policy: { verify: [ask] } },
    });
    expect(await stage.solve()).toMatchObject({
      told: expect.stringMatching(/^200\n200/),
      verification: { results: [{ output: "404\n404" }] },
    });
  });

  test("npm and git reach a listed host, through the proxy or on the host's own loopback", async () => {
    const asked = [];
    const registry = (request, response) => {
      asked.push(`${request.headers["user-agent"].split("/")[0]} ${request.socket.localAddress}`);
      response.end(request.url === "/-/ping" ? "{}" : "");
    };
    const urls = [];
    for (const host of ["127.0.0.1", "127.0.0.2"])
      urls.push(untilTestEnds(await listen(createServer(registry), { host })).url);
    const setup = urls.flatMap((url) => [
      `npm ping --no-update-notifier --fetch-retries 0 --registry ${url}`,
      `git ls-remote ${url}/repo`,
    ]);
    const network = { setup: urls.map((url) => new URL(url).host) };
    const stage = await startRunner({ config: { policy: { network, setup } } });

    expect((await stage.solve()).status).toBe("done");
    expect([...new Set(asked)]).toEqual(["npm 127.0.0.1", "git 127.0.0.1", "npm 127.0.0.2", "git 127.0.0.2"]);
  });

  test("a harness's configuration and a pull request's instructions are out of sight, and are no change", async () => {
    const harness = `{ grep -rhs MARK- . /session --exclude-dir=.git; git status --porcelain; } | sort -u | finish -; git add -A; git commit -qm All || true`;
    const stage = await startRunner({
      harness,
      repo: {
        files: {
          "AGENTS.md": "MARK-default\n",
          ".mcp.json": "MARK-mcp\n",
          ".claude/settings.json": "MARK-hooks\n",
        },
      },
    });
    await commit(stage.repo, "refs/heads/feature", {
      "AGENTS.md": "MARK-head\n",
      "lib/CLAUDE.md": "MARK-nested\n",
      "lib/.claude/skills/a/SKILL.md": "MARK-skill\n",
    });
    expect(await stage.solve({ on: "feature" })).toMatchObject({ text: "MARK-default\n", hasWork: false });
  });

  test("a harness that will not stop is stopped by the gateway, and its usage and work are kept", async () => {
    const stage = await startStage({
      harness: "echo half > x; while true; do pause; done",
      model: () => ({ say: "More" }),
      config: { policy: { limits: { requests: 3 } } },
    });
    const issue = await stage.assigned();
    expect(statusOn(issue)).toMatch(/limit of 3 requests[\s\S]*\+half[\s\S]*@cody release[\s\S]* \d+ tokens/);
    expect((await stage.runsOn(issue))[0].outcome.usage.requests).toBe(3);
  });
});
