import { gunzipSync } from "node:zlib";
import { type Context, Hono } from "hono";
import { runProgram } from "../../host/programs.ts";
import type { Auth } from "./auth.ts";
import { movePullRefs } from "./git-storage.ts";
import { orNotFound, refuse } from "./http.ts";
import { hookVariables } from "./rules.ts";
import type { World } from "./world.ts";

export const GIT_PATH = "/:owner/:repo{[^/]+\\.git}";

/** Finds the repository in a request's path, and checks the token. A public one can be read without any. */
export function authorizeGit(
  c: Context,
  { world, auth }: { world: World; auth: Auth },
  level: "read" | "write",
) {
  const { owner, repo: folder } = c.req.param();
  const repo = orNotFound(
    world.repositories.find((each) => each.owner === owner && `${each.name}.git` === folder),
  );
  const [, token] = atob(c.req.header("authorization")?.replace(/^basic /i, "") ?? "").split(":");
  if (token === undefined && level === "read" && !repo.isPrivate) return { repo };
  if (Date.now() < (auth.tokens.get(token ?? "")?.worksAt ?? 0)) refuse(404, "Repository not found.");
  auth.requireAccess(token, repo, ["contents", level]);
  return { repo, permissions: auth.requireToken(token).permissions };
}

/** Git's smart HTTP protocol. */
export function gitRoutes(world: World, auth: Auth): Hono {
  let capabilities: Buffer | undefined;

  return new Hono().all(`${GIT_PATH}/:rest{.+}`, async (c) => {
    const rest = c.req.param("rest");
    const isDiscovery = rest === "info/refs";
    const service = isDiscovery ? c.req.query("service") : rest;
    const isPush = service === "git-receive-pack";
    const { repo, permissions } = authorizeGit(c, { world, auth }, isPush ? "write" : "read");
    if (!isPush && service !== "git-upload-pack") refuse(404, "Not Found");

    const protocol = c.req.header("git-protocol");
    const serve = async (input: Uint8Array, ...flags: string[]) => {
      const args = [isPush ? "receive-pack" : "upload-pack", "--stateless-rpc", ...flags, repo.gitDir];
      const { failed, stdout, stderr } = await runProgram("git", args, {
        input,
        maxBytes: Number.POSITIVE_INFINITY,
        env: {
          PATH: process.env.PATH,
          GIT_PROTOCOL: protocol,
          MAY_CHANGE_WORKFLOWS: permissions?.workflows,
          ...(isPush && hookVariables(repo, pushedRef(input))),
        },
      });
      // Git tells its client why it refuses a request, in a packet that starts with ERR.
      if (failed && !stdout.includes("ERR ")) throw new Error(stderr);
      return stdout;
    };
    const respond = (kind: string, body: Buffer) =>
      new Response(body, { headers: { "content-type": `application/x-${service}-${kind}` } });

    const body = new Uint8Array(await c.req.arrayBuffer());
    if (!isDiscovery)
      return respond(
        "result",
        await serve(c.req.header("content-encoding") === "gzip" ? gunzipSync(body) : body),
      );

    await movePullRefs(repo);
    // Protocol version 2 advertises only git's capabilities, which are the same for every repository.
    if (!isPush && protocol === "version=2") {
      capabilities ??= await serve(body, "--advertise-refs");
      return respond("advertisement", capabilities);
    }
    const heading = Buffer.from(`${packetLine(`# service=${service}\n`)}0000`);
    return respond("advertisement", Buffer.concat([heading, await serve(body, "--advertise-refs")]));
  });
}

/** familiard pushes one ref at a time, and a push starts by naming it. */
function pushedRef(request: Uint8Array): string {
  return / (refs\/[^\0\s]+)/.exec(Buffer.from(request.subarray(0, 1000)).toString())?.[1] ?? "";
}

function packetLine(text: string): string {
  return (text.length + 4).toString(16).padStart(4, "0") + text;
}
