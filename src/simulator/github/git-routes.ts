import { gunzipSync } from "node:zlib";
import { Hono } from "hono";
import { runProgram } from "../../host/programs.ts";
import type { Auth } from "./auth.ts";
import { movePullRefs } from "./git-storage.ts";
import { orNotFound, refuse } from "./http.ts";
import type { World } from "./world.ts";

/** Git's smart HTTP protocol. Every repository requires a token, even to read. */
export function gitRoutes(world: World, auth: Auth): Hono {
  let capabilities: Buffer | undefined;

  return new Hono().all("/:owner/:repo{[^/]+\\.git}/:rest{.+}", async (c) => {
    const { owner, repo: folder, rest } = c.req.param();
    const repo = orNotFound(
      world.repositories.find((each) => each.owner === owner && `${each.name}.git` === folder),
    );
    const isDiscovery = rest === "info/refs";
    const service = isDiscovery ? c.req.query("service") : rest;
    const isPush = service === "git-receive-pack";
    const [, token] = atob(c.req.header("authorization")?.replace(/^basic /i, "") ?? "").split(":");
    auth.requireAccess(token, repo, ["contents", isPush ? "write" : "read"]);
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
          MAY_CHANGE_WORKFLOWS: auth.requireToken(token).permissions.workflows,
        },
      });
      if (failed) throw new Error(stderr);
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

function packetLine(text: string): string {
  return (text.length + 4).toString(16).padStart(4, "0") + text;
}
