// All that familiard asks of GitHub's GraphQL API, for what REST cannot do. A test checks each against GitHub's schema.

import type { Octokit } from "@octokit/rest";
import { z } from "zod";
import { parseJson } from "../text/json.ts";

export const OPERATIONS = {
  reviewThreads: `query reviewThreads($owner: String!, $repo: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $repo) {
      pullRequest(number: $number) {
        reviewThreads(first: 100, after: $after) {
          pageInfo { hasNextPage endCursor }
          nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        }
      }
    }
  }`,
  protection: `query protection($owner: String!, $repo: String!, $branch: String!, $base: String!) {
    repository(owner: $owner, name: $repo) {
      branch: ref(qualifiedName: $branch) { refUpdateRule { requiresSignatures requiresLinearHistory } }
      base: ref(qualifiedName: $base) { refUpdateRule { requiresSignatures requiresLinearHistory } }
    }
  }`,
  templates: `query templates($owner: String!, $repo: String!) {
    repository(owner: $owner, name: $repo) { pullRequestTemplates { filename body } }
  }`,
  markReady: `mutation markReady($id: ID!) {
    markPullRequestReadyForReview(input: { pullRequestId: $id }) { pullRequest { isDraft } }
  }`,
};

export async function graphql<T>(
  octokit: Octokit,
  operation: keyof typeof OPERATIONS,
  variables: Record<string, unknown>,
  shape: z.ZodType<T>,
): Promise<T> {
  return shape.parse(await octokit.graphql(OPERATIONS[operation], variables));
}

const failure = z.object({
  errors: z.array(
    z.object({ message: z.string(), type: z.string().optional(), extensions: z.unknown().optional() }),
  ),
});

const STATUS_OF_TYPE: Record<string, number> = {
  RATE_LIMIT: 429,
  RATE_LIMITED: 429,
  NOT_FOUND: 404,
  FORBIDDEN: 403,
  SERVICE_UNAVAILABLE: 503,
  INTERNAL: 500,
};

/** GraphQL reports its errors with the status 200. This gives the status that REST would have, so that both are handled alike. */
export function graphqlErrorIn(body: string): { status: number; message: string } | undefined {
  const [error] = failure.safeParse(parseJson(body)).data?.errors ?? [];
  if (!error) return undefined;
  // An error with neither a type nor details is GitHub's own, such as a query that timed out.
  const isOurs = error.type !== undefined || error.extensions !== undefined;
  return { status: STATUS_OF_TYPE[error.type ?? ""] ?? (isOurs ? 422 : 502), message: error.message };
}
