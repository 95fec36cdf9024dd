import { type Context, Hono } from "hono";
import { z } from "zod";
import type { Need } from "./auth.ts";
import { bodyOf, found, page, react } from "./http.ts";
import { body } from "./limits.ts";
import { type Parts, scopeOf } from "./scope.ts";
import type { Issue } from "./world.ts";

const newText = z.object({ body: body.min(1) });

export function issueRoutes(parts: Parts): Hono {
  const { world, webhooks } = parts;
  const needOn = (issue: Issue, level: Need[1]): Need => [issue.pull ? "pull_requests" : "issues", level];
  const threadOf = (c: Context, level: Need[1]) => {
    const scope = scopeOf(c, parts, ["metadata", "read"]);
    scope.require(needOn(scope.issue(), level));
    return { ...scope, issue: scope.issue() };
  };

  return new Hono()
    .basePath("/repos/:owner/:repo/issues")
    .get("/:number", (c) => {
      const { json, issue } = threadOf(c, "read");
      return c.json(json.issue(issue));
    })
    .get("/:number/comments", (c) => {
      const { json, issue } = threadOf(c, "read");
      return c.json(page(c, issue.comments).map((comment) => json.comment(issue, comment)));
    })
    .post("/:number/comments", async (c) => {
      const { repo, json, issue } = threadOf(c, "write");
      const comment = world.newComment(world.bot, (await bodyOf(c, newText)).body);
      issue.comments.push(comment);
      const created = json.comment(issue, comment);
      webhooks.echo(repo, "issue_comment", { action: "created", issue: json.issue(issue), comment: created });
      return c.json(created, 201);
    })
    .post("/:number/reactions", (c) => react(c, threadOf(c, "write").issue))
    .post("/comments/:id/reactions", (c) => {
      const { repo, id } = scopeOf(c, parts, ["issues", "write"]);
      return react(c, found(repo.issues.flatMap(({ comments }) => comments).find((each) => each.id === id)));
    })
    .patch("/comments/:id", async (c) => {
      const { repo, json, id, require } = scopeOf(c, parts, ["metadata", "read"]);
      const issue = found(repo.issues.find(({ comments }) => comments.some((each) => each.id === id)));
      require(needOn(issue, "write"));
      const comment = found(issue.comments.find((each) => each.id === id));
      return c.json(json.comment(issue, Object.assign(comment, await bodyOf(c, newText))));
    });
}
