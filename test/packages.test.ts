// Runs that download packages, and try to do more. `slow/private-registry.test.ts` has TLS and a real package manager.

import { createServer } from "node:http";
import { expect, test } from "vitest";
import { listen } from "../src/host/sockets.ts";
import { onBothBackends } from "./support/backends.ts";
import { command } from "./support/commands.ts";
import { untilTestEnds } from "./support/folders.ts";
import { statusOn } from "./support/stage.ts";

const TOKEN = "corp-token-0123456789";

/** A server that lists what it was asked, echoes the credentials, and redirects as `?to=` says. */
async function startHost() {
  const seen = [];
  const server = createServer(({ method, url, headers }, response) => {
    const extras = ["authorization", "cookie", "range", "x-http-method-override"].flatMap(
      (name) => headers[name] ?? [],
    );
    const [path, location] = url.split("?to=");
    seen.push([method, path, ...extras].join(" "));
    response.writeHead(location ? 302 : 200, {
      etag: extras.join(),
      ...(path.endsWith(".gz") && { "content-encoding": "gzip" }),
      ...(location && { location }),
    });
    response.end(extras.join());
  });
  const { url } = untilTestEnds(await listen(server));
  return { seen, url, host: new URL(url).host };
}

/** A command that sends each `[method, host, path, headers]` in a tunnel of its own, and prints the answers. */
function sending(requests) {
  const script = `(async () => {
    const { hostname: host, port } = new URL(process.env.HTTP_PROXY);
    for (const [method, target, path, headers] of ${JSON.stringify(requests)}) {
      const [tunnel, socket] = await events.once(http.request({ host, port, method: "CONNECT", path: target }).end(), "connect");
      if (tunnel.statusCode !== 200) { console.log("answer", tunnel.statusCode); continue; }
      const request = http.request({ method, path, headers: { host: target, ...headers }, createConnection: () => socket });
      const [answer] = await events.once(request.end(), "response");
      const body = (await answer.toArray()).join("");
      console.log("answer", answer.statusCode, answer.statusCode === 200 ? answer.headers.etag + body : "");
    }
    process.exit();
  })()`;
  return `node -e '${script}'`;
}

const answersIn = (text) => text.match(/(?<=^answer ).*/gm).map((line) => line.trim());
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
