import { Hono } from "hono";
import { git, gitBytes } from "../../git/git.ts";
import { authorizeRepo, type Simulation } from "./authorize.ts";
import { commitOf } from "./git-storage.ts";
import { orNotFound, refuse } from "./http.ts";

const MAX_INLINE_BYTES = 1024 * 1024;

export function contentRoutes(simulation: Simulation): Hono {
  // File listings, cached by commit. Most requests are for a policy file that does not exist, and need not start git.
  const listings = new Map<string, Promise<string>>();

  const routes = new Hono();
  routes.on("GET", ["/repos/:owner/:repo/contents", "/repos/:owner/:repo/contents/"], async (c) => {
    const { repo } = authorizeRepo(c, simulation, ["contents", "read"]);
    const commit =
      (await commitOf(repo, c.req.query("ref") ?? "HEAD")) ?? refuse(404, "This repository is empty.");
    const names = await git(["ls-tree", "--name-only", "-z", commit], { cwd: repo.gitDir });
    return c.json(names.split("\0").flatMap((name) => (name ? { name, path: name } : [])));
  });
  return routes.get("/repos/:owner/:repo/contents/:path{.+}", async (c) => {
    const { repo } = authorizeRepo(c, simulation, ["contents", "read"]);
    const path = c.req.param("path");
    const commit = (await commitOf(repo, c.req.query("ref") ?? "HEAD")) ?? refuse(404, "Not Found");
    if (!listings.has(commit))
      listings.set(commit, git(["ls-tree", "-r", "-t", "-z", commit], { cwd: repo.gitDir }));
    const entries = (await listings.get(commit))?.split("\0");
    const entry = orNotFound(entries?.find((each) => each.slice(each.indexOf("\t") + 1) === path));
    const [, type, id = ""] = entry.split(/\s/);
    if (type === "tree") return c.json([]);
    if (type !== "blob") refuse(404, "Not Found");

    const bytes = await gitBytes(["cat-file", "blob", id], { cwd: repo.gitDir });
    const content =
      bytes.length > MAX_INLINE_BYTES
        ? { encoding: "none", content: "" }
        : { encoding: "base64", content: bytes.toString("base64").replace(/.{60}/g, "$&\n") };
    return c.json({ type: "file", path, size: bytes.length, ...content });
  });
}
