import { type Context, Hono } from "hono";
import { z } from "zod";
import type { Permission } from "./auth.ts";
import { authorizeRepo, requireUnlocked, type Simulation } from "./authorize.ts";
import { addReaction, orNotFound, paginate, parseBody } from "./http.ts";
import { body, title } from "./limits.ts";
import type { Issue } from "./world.ts";

const newText = z.object({ body: body.min(1) });

export function issueRoutes(simulation: Simulation): Hono {
  const { world, webhooks } = simulation;
  const permissionFor = (issue: Issue, level: Permission[1]): Permission => [
    issue.pull ? "pull_requests" : "issues",
    level,
  ];
  const threadOf = (c: Context, level: Permission[1]) => {
    const scope = authorizeRepo(c, simulation, ["metadata", "read"]);
    scope.require(permissionFor(scope.issue(), level));
    return { ...scope, issue: scope.issue() };
  };
  const commentOf = (c: Context, level: Permission[1]) => {
    const { repo, json, id, require } = authorizeRepo(c, simulation, ["metadata", "read"]);
    const issue = orNotFound(repo.issues.find(({ comments }) => comments.some((each) => each.id === id)));
    require(permissionFor(issue, level));
    return { json, issue, comment: orNotFound(issue.comments.find((each) => each.id === id)) };
  };

  return new Hono()
    .basePath("/repos/:owner/:repo/issues")
    .get("/", (c) => {
      const { repo, json } = authorizeRepo(c, simulation, ["issues", "read"]);
      return c.json(
        paginate(
          c,
          repo.issues.filter(({ user }) => user?.login === c.req.query("creator")),
        ).map(json.issue),
      );
    })
    .post("/", async (c) => {
      const { repo, json } = authorizeRepo(c, simulation, ["issues", "write"]);
      const issue = json.issue(
        world.addIssue(repo, { ...(await parseBody(c, z.object({ title, body }))), user: world.bot }),
      );
      webhooks.echo(repo, "issues", { action: "opened", issue });
      return c.json(issue, 201);
    })
    .get("/:number", (c) => {
      const { json, issue } = threadOf(c, "read");
      return c.json(json.issue(issue));
    })
    .get("/:number/parent", (c) => {
      const { repo, json, issue } = threadOf(c, "read");
      return c.json(json.issue(orNotFound(repo.issues.find(({ number }) => number === issue.parent))));
    })
    .get("/:number/sub_issues", (c) => {
      const { repo, json, issue } = threadOf(c, "read");
      return c.json(
        paginate(
          c,
          repo.issues.filter(({ parent }) => parent === issue.number),
        ).map(json.issue),
      );
    })
    .get("/:number/comments", (c) => {
      const { json, issue } = threadOf(c, "read");
      return c.json(paginate(c, issue.comments).map((comment) => json.comment(issue, comment)));
    })
    .post("/:number/comments", async (c) => {
      const { repo, json, issue } = threadOf(c, "write");
      requireUnlocked(issue);
      const comment = world.newComment(world.bot, (await parseBody(c, newText)).body);
      issue.comments.push(comment);
      const created = json.comment(issue, comment);
      webhooks.echo(repo, "issue_comment", { action: "created", issue: json.issue(issue), comment: created });
      return c.json(created, 201);
    })
    .post("/:number/reactions", (c) => addReaction(c, threadOf(c, "write").issue))
    .post("/comments/:id/reactions", (c) => {
      const { repo, id } = authorizeRepo(c, simulation, ["issues", "write"]);
      return addReaction(
        c,
        orNotFound(repo.issues.flatMap(({ comments }) => comments).find((each) => each.id === id)),
      );
    })
    .get("/comments/:id", (c) => {
      const { json, issue, comment } = commentOf(c, "read");
      return c.json(json.comment(issue, comment));
    })
    .patch("/comments/:id", async (c) => {
      const { json, issue, comment } = commentOf(c, "write");
      return c.json(
        json.comment(
          issue,
          Object.assign(comment, await parseBody(c, newText), { updated_at: world.timestamp() }),
        ),
      );
    });
}
