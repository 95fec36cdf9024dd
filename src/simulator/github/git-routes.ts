import { execa } from "execa";
import { Hono } from "hono";
import type { Auth } from "./auth.ts";
import { movePullRefs } from "./git-storage.ts";
import { found } from "./http.ts";
import type { World } from "./world.ts";

/** Git over HTTP, by git's own CGI program. Like a private repository, it wants a token even to read. */
export function gitRoutes(world: World, auth: Auth): Hono {
  return new Hono().all("/:owner/:repo{[^/]+\\.git}/:rest{.+}", async (c) => {
    const { owner, repo: folder, rest } = c.req.param();
    const repo = found(
      world.repositories.find((each) => each.owner === owner && `${each.name}.git` === folder),
    );
    const isPush = (c.req.query("service") ?? rest) === "git-receive-pack";
    const [, token] = atob(c.req.header("authorization")?.replace(/^basic /i, "") ?? "").split(":");
    auth.requireAccess(token, repo, ["contents", isPush ? "write" : "read"]);

    if (rest === "info/refs") await movePullRefs(repo);
    const { stdout } = await execa("git", ["http-backend"], {
      input: new Uint8Array(await c.req.arrayBuffer()),
      encoding: "buffer",
      maxBuffer: Number.POSITIVE_INFINITY,
      stripFinalNewline: false,
      extendEnv: false,
      env: {
        PATH: process.env.PATH,
        GIT_PROJECT_ROOT: repo.gitDir,
        GIT_HTTP_EXPORT_ALL: "1",
        GIT_PROTOCOL: c.req.header("git-protocol"),
        REMOTE_USER: "app",
        MAY_CHANGE_WORKFLOWS: auth.requireToken(token).permissions.workflows,
        PATH_INFO: `/${rest}`,
        REQUEST_METHOD: c.req.method,
        QUERY_STRING: new URL(c.req.url).search.slice(1),
        CONTENT_TYPE: c.req.header("content-type"),
        HTTP_CONTENT_ENCODING: c.req.header("content-encoding"),
      },
    });

    const output = Buffer.from(stdout);
    const headerEnd = output.indexOf("\r\n\r\n");
    const type = /^content-type: (.*)$/im.exec(output.toString("latin1", 0, headerEnd))?.[1] ?? "text/plain";
    return new Response(output.subarray(headerEnd + 4), { headers: { "content-type": type } });
  });
}
