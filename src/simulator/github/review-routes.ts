import { type Context, Hono } from "hono";
import { z } from "zod";
import { git } from "../../git/git.ts";
import { authorizePull, authorizeRepo, requireUnlocked, type Simulation } from "./authorize.ts";
import { addReaction, orNotFound, paginate, parseBody, refuse } from "./http.ts";
import { body } from "./limits.ts";

const newText = z.object({ body: body.min(1) });

const newReview = z.object({
  commit_id: z.string(),
  event: z.literal("COMMENT"),
  body: body.min(1),
  comments: z
    .array(z.object({ path: z.string(), line: z.int(), start_line: z.int().optional(), body }))
    .default([]),
});

export function reviewRoutes(simulation: Simulation): Hono {
  const { world, webhooks } = simulation;
  const commentOf = (c: Context) => {
    const { repo, json, id } = authorizeRepo(c, simulation, ["pull_requests", "write"]);
    const issue = orNotFound(repo.issues.find(({ pull }) => pull?.comments.some((each) => each.id === id)));
    return { json, issue, comment: orNotFound(issue.pull?.comments.find((each) => each.id === id)) };
  };

  return new Hono()
    .basePath("/repos/:owner/:repo/pulls")
    .post("/comments/:id/reactions", (c) => addReaction(c, commentOf(c).comment))
    .get("/comments/:id", (c) => {
      const { json, issue, comment } = commentOf(c);
      return c.json(json.reviewComment(issue, comment));
    })
    .patch("/comments/:id", async (c) => {
      const { json, issue, comment } = commentOf(c);
      return c.json(json.reviewComment(issue, Object.assign(comment, await parseBody(c, newText))));
    })
    .get("/:number/reviews", (c) => {
      const { json, issue } = authorizePull(c, simulation, "read");
      return c.json(paginate(c, issue.pull.reviews).map((review) => json.review(issue, review)));
    })
    .get("/:number/reviews/:id", (c) => {
      const { json, issue, id } = authorizePull(c, simulation, "read");
      return c.json(json.review(issue, orNotFound(issue.pull.reviews.find((review) => review.id === id))));
    })
    .post("/:number/reviews", async (c) => {
      const { repo, json, issue } = authorizePull(c, simulation, "write");
      requireUnlocked(issue);
      const { commit_id, comments, body } = await parseBody(c, newReview);
      for (const { path, line, start_line = line } of comments) {
        const diff = await git(["diff", `refs/heads/${issue.pull.base}...${commit_id}`, "--", path], {
          cwd: repo.gitDir,
        });
        const hunks = Array.from(diff.matchAll(/^@@ \S+ \+(\d+)(?:,(\d+))?/gm), ([, first, length = 1]) => [
          Number(first),
          Number(length),
        ]);
        if (!hunks.some(([first = 0, length = 0]) => first <= start_line && line < first + length))
          refuse(422, "Line could not be resolved");
      }

      const review = { ...world.newComment(world.bot, body), state: "COMMENTED" as const };
      issue.pull.reviews.push(review);
      issue.pull.comments.push(
        ...comments.map((comment) => ({
          ...world.newComment(world.bot, ""),
          ...comment,
          reviewId: review.id,
          diffHunk: "",
        })),
      );
      const created = json.review(issue, review);
      webhooks.echo(repo, "pull_request_review", {
        action: "submitted",
        pull_request: json.pull(issue, commit_id),
        review: created,
      });
      return c.json(created);
    })
    .get("/:number/comments", (c) => {
      const { json, issue } = authorizePull(c, simulation, "read");
      return c.json(paginate(c, issue.pull.comments).map((comment) => json.reviewComment(issue, comment)));
    })
    .post("/:number/comments/:id/replies", async (c) => {
      const { repo, json, issue, id } = authorizePull(c, simulation, "write");
      requireUnlocked(issue);
      const root = orNotFound(issue.pull.comments.find((comment) => comment.id === id));
      if (root.inReplyTo) refuse(422, "Validation Failed: replies to replies are not supported");
      const reply = {
        ...root,
        ...world.newComment(world.bot, (await parseBody(c, newText)).body),
        reviewId: world.nextId(),
        inReplyTo: id,
      };
      issue.pull.comments.push(reply);
      const comment = json.reviewComment(issue, reply);
      webhooks.echo(repo, "pull_request_review_comment", {
        action: "created",
        pull_request: json.pull(issue, undefined),
        comment,
      });
      return c.json(comment, 201);
    });
}
