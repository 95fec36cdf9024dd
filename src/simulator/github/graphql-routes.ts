// Answers the GraphQL operations that familiard has, by their names. As on GitHub, an error comes with the status 200.

import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { readFiles } from "../../git/trees.ts";
import type { Permission } from "./auth.ts";
import { type Simulation, tokenOf } from "./authorize.ts";
import { commitOf } from "./git-storage.ts";
import { orNotFound, parseBody } from "./http.ts";
import { rulesetsFor } from "./rules.ts";
import type { Repository } from "./world.ts";

const request = z.object({
  query: z.string(),
  variables: z
    .object({
      owner: z.string(),
      repo: z.string(),
      number: z.int(),
      branch: z.string(),
      base: z.string(),
      id: z.string(),
    })
    .extend({ after: z.string().nullable() })
    .partial(),
});

type Variables = z.output<typeof request>["variables"];

const TYPE_OF_STATUS: Record<number, string> = { 403: "FORBIDDEN", 404: "NOT_FOUND" };
const TEMPLATE = "pull_request_template.md";

export function graphqlRoutes({ world, auth }: Simulation): Hono {
  let requests = 0;

  const answer = async (operation: string, variables: Variables, token: string | undefined) => {
    const [repoId, numberInId] = (variables.id ?? "").split(":").map(Number);
    const repo = orNotFound(
      world.repositories.find(({ id }) => id === repoId) ?? world.repository(variables.owner, variables.repo),
    );
    const require = (need: Permission) => auth.requireAccess(token, repo, need);
    const pull = () => orNotFound(repo.issues[(variables.number ?? numberInId ?? 0) - 1]?.pull);
    require([operation === "reviewThreads" ? "pull_requests" : "contents", "read"]);

    if (operation === "protection")
      return {
        repository: { branch: await refOf(repo, variables.branch), base: await refOf(repo, variables.base) },
      };
    if (operation === "templates") {
      const shared = world.repository(repo.owner, ".github");
      const files = shared && !shared.isPrivate ? await readFiles(shared.gitDir, "HEAD", [TEMPLATE]) : [];
      return {
        repository: { pullRequestTemplates: [...files].map(([filename, body]) => ({ filename, body })) },
      };
    }
    if (operation === "markReady") {
      require(["pull_requests", "write"]);
      require(["contents", "write"]);
      pull().draft = false;
      return { markPullRequestReadyForReview: { pullRequest: { isDraft: false } } };
    }

    const roots = pull().comments.filter(({ inReplyTo }) => !inReplyTo);
    const end = Number(variables.after ?? 0) + 100;
    const nodes = roots.slice(end - 100, end).map(({ id, isResolved = false }) => ({
      isResolved,
      comments: { nodes: [{ fullDatabaseId: String(id) }] },
    }));
    const reviewThreads = { nodes, pageInfo: { hasNextPage: end < roots.length, endCursor: String(end) } };
    return { repository: { pullRequest: { reviewThreads } } };
  };

  return new Hono().post("/api/graphql", async (c) => {
    const { query, variables } = await parseBody(c, request);
    requests += 1;
    if (requests % world.habits.graphqlLimitEvery === 0) {
      const headers = {
        "x-ratelimit-remaining": "0",
        "x-ratelimit-reset": String(Math.ceil(Date.now() / 1000)),
      };
      return c.json({ errors: [{ type: "RATE_LIMITED", message: "API rate limit exceeded" }] }, 200, headers);
    }
    try {
      return c.json({ data: await answer(/^\w+ (\w+)/.exec(query)?.[1] ?? "", variables, tokenOf(c)) });
    } catch (error) {
      const type = error instanceof HTTPException && TYPE_OF_STATUS[error.status];
      if (!type) throw error;
      return c.json({ data: null, errors: [{ type, message: "Resource not accessible by integration" }] });
    }
  });
}

async function refOf(repo: Repository, ref = "") {
  if (!(await commitOf(repo, ref))) return null;
  const classic = rulesetsFor(repo, ref).filter(({ isClassic }) => isClassic);
  const has = (type: string) => classic.some(({ rules }) => rules.some((rule) => rule.type === type));
  const rule = {
    requiresSignatures: has("required_signatures"),
    requiresLinearHistory: has("required_linear_history"),
  };
  return { refUpdateRule: classic.length > 0 ? rule : null };
}
