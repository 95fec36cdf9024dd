// The parts of the REST API that read and write git itself: branches, refs and commits.

import { randomUUID } from "node:crypto";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { git, tryGit } from "../../git/git.ts";
import { listTree, SUBMODULE_MODE } from "../../git/trees.ts";
import { authorizeRepo, type Simulation } from "./authorize.ts";
import { commitOf } from "./git-storage.ts";
import { orNotFound, parseBody, refuse } from "./http.ts";

const newCommit = z.object({
  message: z.string(),
  tree: z.string(),
  parents: z.array(z.string()),
  author: z.unknown().optional(),
  committer: z.unknown().optional(),
});

export function gitDataRoutes(simulation: Simulation): Hono {
  const { world } = simulation;
  const refOf = async (c: Context) => {
    const { repo } = authorizeRepo(c, simulation, ["contents", "write"]);
    const ref = `refs/${c.req.param("ref")}`;
    if (!(await commitOf(repo, ref))) refuse(422, "Reference does not exist");
    return { ref, cwd: repo.gitDir };
  };

  return new Hono()
    .basePath("/repos/:owner/:repo")
    .get("/branches/:name{.+}", async (c) => {
      const { repo } = authorizeRepo(c, simulation, ["contents", "read"]);
      const name = c.req.param("name");
      return c.json({ name, commit: { sha: orNotFound(await commitOf(repo, `refs/heads/${name}`)) } });
    })
    .get("/git/trees/:ref{.+}", async (c) => {
      const { repo } = authorizeRepo(c, simulation, ["contents", "read"]);
      const sha = orNotFound(await commitOf(repo, c.req.param("ref")));
      const tree = (await listTree(repo.gitDir, sha, ["."])).map(({ path, mode, id, size }) => ({
        ...{ path, mode, size, sha: id },
        type: mode === SUBMODULE_MODE ? "commit" : "blob",
      }));
      return c.json({ sha, tree, truncated: false });
    })
    .post("/git/commits", async (c) => {
      const { repo } = authorizeRepo(c, simulation, ["contents", "write"]);
      const { message, tree, parents, author, committer } = await parseBody(c, newCommit);
      const cwd = repo.gitDir;
      const known = await git(["cat-file", "--batch-check"], {
        cwd,
        input: `${[tree, ...parents].join("\n")}\n`,
      });
      if (known.includes("missing")) refuse(422, "Tree SHA does not exist");

      const isSigned = world.signsCommits && !author && !committer;
      const { hostname } = new URL(world.url);
      const time = `${Math.floor(world.now() / 1000)} +0000`;
      const header = [
        `tree ${tree}`,
        ...parents.map((parent) => `parent ${parent}`),
        `author ${world.bot.login} <${world.bot.id}+${world.bot.login}@users.noreply.${hostname}> ${time}`,
        `committer GitHub <noreply@${hostname}> ${time}`,
        // As with a real signature, the commit gets another id each time.
        ...(isSigned ? [`gpgsig ${randomUUID()}`] : []),
      ];
      const sha = await git(["hash-object", "-t", "commit", "-w", "--stdin"], {
        cwd,
        input: `${header.join("\n")}\n\n${message}`,
      });
      return c.json(
        { sha, verification: { verified: isSigned, reason: isSigned ? "valid" : "unsigned" } },
        201,
      );
    })
    .patch("/git/refs/:ref{.+}", async (c) => {
      const { ref, cwd } = await refOf(c);
      const { sha } = await parseBody(c, z.object({ sha: z.string(), force: z.literal(true) }));
      if ((await tryGit(["update-ref", ref, sha], { cwd })).failed) refuse(422, "Object does not exist");
      return c.json({ ref, object: { sha } });
    })
    .delete("/git/refs/:ref{.+}", async (c) => {
      const { ref, cwd } = await refOf(c);
      await git(["update-ref", "-d", ref], { cwd });
      return c.body(null, 204);
    });
}
