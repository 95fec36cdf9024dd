import { execa } from "execa";
import { Hono } from "hono";
import { tryGit } from "../../git/git.ts";
import { refuse } from "./http.ts";
import { type Parts, scopeOf } from "./scope.ts";

const LARGEST_SENT = 1024 * 1024;

export function contentRoutes(parts: Parts): Hono {
  return new Hono().get("/repos/:owner/:repo/contents/:path{.+}", async (c) => {
    const { repo } = scopeOf(c, parts, ["contents", "read"]);
    const path = c.req.param("path");
    const object = `${c.req.query("ref") ?? "HEAD"}:${path}`;
    const { failed, stdout: type } = await tryGit(["cat-file", "-t", object], { cwd: repo.gitDir });
    if (failed) refuse(404, "Not Found");
    if (type === "tree") return c.json([]);

    const options = { cwd: repo.gitDir, encoding: "buffer", stripFinalNewline: false } as const;
    const bytes = Buffer.from((await execa("git", ["cat-file", "blob", object], options)).stdout);
    const content =
      bytes.length > LARGEST_SENT
        ? { encoding: "none", content: "" }
        : { encoding: "base64", content: bytes.toString("base64").replace(/.{60}/g, "$&\n") };
    return c.json({ type: "file", path, size: bytes.length, ...content });
  });
}
