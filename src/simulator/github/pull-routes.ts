import { stat } from "node:fs/promises";
import { join } from "node:path";
import { Hono } from "hono";
import { z } from "zod";
import { git } from "../../git/git.ts";
import { authorizePull, authorizeRepo, type Simulation } from "./authorize.ts";
import { commitOf, headOf } from "./git-storage.ts";
import { paginate, parseBody, refuse } from "./http.ts";
import { body, title } from "./limits.ts";
import { isPull } from "./world.ts";

const MAX_LISTED_FILES = 3000;

const newPull = z.object({
  title,
  body,
  head: z.string(),
  base: z.string(),
  draft: z.boolean().default(false),
});

export function pullRoutes(simulation: Simulation): Hono {
  const { world } = simulation;

  return new Hono()
    .basePath("/repos/:owner/:repo/pulls")
    .get("/", async (c) => {
      const { repo, json } = authorizeRepo(c, simulation, ["pull_requests", "read"]);
      const { state = "open", head } = c.req.query();
      const matching = repo.issues
        .filter(isPull)
        .filter((issue) => state === "all" || issue.state === state)
        .filter(({ pull }) => head === undefined || (!pull.isFork && head === `${repo.owner}:${pull.head}`));
      return c.json(
        await Promise.all(
          paginate(c, matching).map(async (issue) => json.pull(issue, await headOf(repo, issue))),
        ),
      );
    })
    .post("/", async (c) => {
      const { repo, json, require } = authorizeRepo(c, simulation, ["pull_requests", "write"]);
      require(["contents", "read"]);
      const { head, base, draft, ...text } = await parseBody(c, newPull);
      const [sha, baseSha] = await Promise.all(
        [head, base].map((branch) => commitOf(repo, `refs/heads/${branch}`)),
      );
      const pushed = await stat(join(repo.gitDir, "refs/heads", head)).catch(() => undefined);
      const isLagging = world.habits.lagMs > 0 && Date.now() < (pushed?.mtimeMs ?? 0) + world.habits.lagMs;
      if (!sha || !baseSha || sha === baseSha || isLagging)
        refuse(422, `Validation Failed: No commits between ${base} and ${head}`);
      if (draft && !repo.allowsDrafts)
        refuse(422, "Draft pull requests are not supported in this repository.");
      if (repo.issues.some(({ state, pull }) => state === "open" && pull?.head === head)) {
        refuse(422, `Validation Failed: A pull request already exists for ${repo.owner}:${head}.`);
      }
      const pull = { head, base, draft, isFork: false, reviews: [], comments: [] };
      return c.json(
        json.pull({ ...world.addIssue(repo, { ...text, user: world.bot, pull }), pull }, sha),
        201,
      );
    })
    .get("/:number", async (c) => {
      const { repo, json, issue } = authorizePull(c, simulation, "read");
      return c.json(json.pull(issue, await headOf(repo, issue)));
    })
    .patch("/:number", async (c) => {
      const { repo, json, issue } = authorizePull(c, simulation, "write");
      Object.assign(issue, await parseBody(c, z.object({ title, body }).partial()));
      return c.json(json.pull(issue, await headOf(repo, issue)));
    })
    .get("/:number/files", async (c) => {
      const { repo, issue } = authorizePull(c, simulation, "read");
      const range = `refs/heads/${issue.pull.base}...${await headOf(repo, issue)}`;
      const listing = await git(["diff", "--name-status", "--no-renames", "-z", range], { cwd: repo.gitDir });
      const files = [...listing.matchAll(/(.)\0([^\0]+)\0/g)].map(([, letter, filename]) => ({
        filename,
        status: letter === "A" ? "added" : letter === "D" ? "removed" : "modified",
      }));
      return c.json(paginate(c, files.slice(0, MAX_LISTED_FILES)));
    })
    .post("/:number/requested_reviewers", async (c) => {
      const { repo, json, issue } = authorizePull(c, simulation, "write");
      const { reviewers } = await parseBody(c, z.object({ reviewers: z.array(z.string()) }));
      if (!reviewers.every((login) => repo.roles[login]))
        refuse(422, "Reviews may only be requested from collaborators.");
      issue.pull.reviewers = reviewers;
      return c.json(json.pull(issue, await headOf(repo, issue)), 201);
    });
}
