// Runs that download packages, and try to do more. `slow/private-registry.test.ts` has TLS and a real package manager.

import { expect, test } from "vitest";
import { onBothBackends } from "./support/backends.ts";
import { command } from "./support/commands.ts";
import { answersIn, sending, startHost } from "./support/package-hosts.ts";
import { statusOn } from "./support/stage.ts";

const TOKEN = "corp-token-0123456789";

const answersOn = (thread) => answersIn(statusOn(thread).replaceAll("\\", ""));

onBothBackends((startStage, { startRunner }) => {
  test("a harness reads a registry, and can neither publish, see its token, nor send that elsewhere", async () => {
    const [registry, store, internal] = await Promise.all([startHost(), startHost(), startHost()]);
    const to = (method, path, headers) => [method, registry.host, path, headers];
    const git = { "content-type": "application/x-git-upload-pack-request" };
    const hidden = `200 ${`Bearer ${"*".repeat(TOKEN.length)}`.repeat(2)}`;
    const own = {
      authorization: "Bearer mine",
      cookie: "a=b",
      range: "bytes=0-9",
      "x-http-method-override": "PUT",
    };
    const cases = [
      [to("GET", "/acme/lib", own), hidden],
      [to("POST", "/acme/lib.git/git-upload-pack", git), hidden],
      [to("GET", `/acme/file?to=${store.url}/file`, own), "200"],
      [to("GET", "/acme/moved?to=/other/lib"), "302"],
      [to("GET", `/acme/file?to=${internal.url}/admin`), "403"],
      [to("GET", "/acme/echo.gz"), "502"],
      [to("PUT", "/acme/lib"), "403"],
      [to("DELETE", "/acme/lib"), "403"],
      [to("POST", "/acme/lib.git/git-receive-pack", git), "403"],
      [to("POST", "/acme/upload/git-upload-pack", { "content-type": "multipart/form-data" }), "403"],
      [to("POST", "/acme/upload?/git-upload-pack", git), "403"],
      [to("GET", "/other/lib"), "403"],
      [to("GET", "/acme/..%2fother/lib"), "403"],
      [to("GET", "/acme/lib", { host: store.host }), "403"],
      [to("GET", `${store.url}/acme/lib`), "403"],
      [["GET", store.host, "/file"], "403"],
    ];
    const runner = await startRunner({
      harness: `{ ${sending(cases.map(([request]) => request))}
        echo "found $(cat /proc/*/environ /proc/*/cmdline | grep -ras corp-token-[0] - /session /run/familiard/tools ~ | wc -l)"; } | finish -`,
      config: {
        registries: { corp: { url: `${registry.url}/acme`, token_env: "CORP_TOKEN", repos: ["acme/*"] } },
        policy: { network: { setup: [store.host] } },
      },
      tokens: { CORP_TOKEN: TOKEN },
    });
    const { text } = await runner.solve();

    expect(answersIn(text)).toEqual(cases.map(([, answer]) => answer));
    expect(text).toContain("found 0");
    const served = [
      "GET /acme/lib",
      "POST /acme/lib.git/git-upload-pack",
      "GET /acme/file",
      "GET /acme/moved",
      "GET /acme/file",
      "GET /acme/echo.gz",
    ];
    expect(registry.seen).toEqual(served.map((line) => `${line} Bearer ${TOKEN}`));
    expect([store.seen, internal.seen]).toEqual([["GET /file"], []]);
  });

  test("network.packages leaves the default branch's hosts readable. A fork gets no registry, nor what setup took from one", async () => {
    const [registry, mirror, chosen] = await Promise.all([startHost(), startHost(), startHost()]);
    const install = (...hosts) =>
      `${sending(hosts.map(({ host }) => ["GET", host, "/setup"]))} > ~/installed\n`;
    const requests = [
      ["GET", mirror.host, "/lib", { authorization: "Bearer mine" }],
      ["PUT", mirror.host, "/lib"],
      ["GET", chosen.host, "/lib"],
    ];
    const stage = await startStage({
      harness: `{ cut -c-10 ~/installed; ${sending(requests)}; } | finish -`,
      repo: { files: { "install.sh": install(registry, mirror) } },
      config: {
        registries: { corp: { url: registry.url, token_env: "CORP_TOKEN", repos: ["acme/app"] } },
        policy: { setup: ["sh install.sh"], network: { packages: true, setup: [mirror.host, chosen.host] } },
      },
      variables: () => ({ CORP_TOKEN: TOKEN }),
    });
    expect(answersOn(await stage.assigned())).toEqual(["200", "200", "200", "403", "403"]);

    const pull = await stage.openPull({ isFork: true, files: { "install.sh": install(registry, chosen) } });
    await stage.ask(pull, "@cody what can you reach?");
    expect(answersOn(pull)).toEqual(["403", "200", "200", "403", "403"]);
    expect(statusOn(pull)).toContain("`registries` are withheld");
    expect([registry.seen.length, chosen.seen]).toEqual([1, []]);
    expect(new Set(mirror.seen)).toEqual(new Set(["GET /setup", "GET /lib"]));
  });

  test("a fork's setup and tests can only download, and only from where the default branch does", async () => {
    const [mirror, sink, open] = await Promise.all([startHost(), startHost(), startHost()]);
    const attempts = (path) =>
      sending(
        [mirror, sink, open].flatMap(({ host }) => ["GET", "POST"].map((method) => [method, host, path])),
      );
    const stage = await startStage({
      repo: { files: { "install.sh": sending([["GET", mirror.host, "/main"]]) } },
      config: {
        policy: {
          setup: ["sh install.sh"],
          verify: [attempts("/verify")],
          network: { setup: [mirror.host, sink.host], run: [open.host] },
        },
      },
    });
    const pull = await stage.openPull({ isFork: true, files: { "install.sh": attempts("/fork") } });
    await stage.ask(pull, "@cody fix it");

    expect(statusOn(pull)).toContain("**Verified**");
    expect([mirror.seen, sink.seen]).toEqual([["GET /main", "GET /fork"], []]);
    expect(new Set(open.seen)).toEqual(new Set(["GET /fork", "GET /verify"]));
  });

  test("a token in an environment's variables is redacted and never published, and doctor warns of it", async () => {
    const stage = await startStage({
      harness: 'echo "$NPM_TOKEN" > copied; finish - < copied',
      config: { environments: { corp: { env: { NPM_TOKEN: TOKEN } } }, policy: { environment: "corp" } },
    });
    const status = statusOn(await stage.assigned());
    expect(status).toContain("looks like a secret, in `copied`");
    expect(status).not.toContain(TOKEN);
    const { stdout } = await command(["doctor"], { cwd: stage.folder, env: stage.variables });
    expect(stdout).toMatch(/warn +secret NPM_TOKEN +It is in the environment corp/);
  });
});
