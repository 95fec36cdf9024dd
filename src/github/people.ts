import { z } from "zod";
import { proxiedFetch } from "../host/outbound.ts";
import type { Repo } from "../run/thread.ts";
import { toRepo } from "./app.ts";
import { createOctokit, webUrlOf } from "./transport.ts";

/** A repository that a person can see, and their access to it. */
export type RepoRole = { repo: Repo; level: "read" | "write" | "admin" };

const tokenResponse = z.object({ access_token: z.string().optional(), error: z.string().optional() });

/** Exchanges an OAuth code for the person's token. */
export async function redeemCode(
  apiUrl: string,
  fields: { client_id: string; client_secret: string; code: string },
): Promise<string> {
  const response = await proxiedFetch(new URL("/login/oauth/access_token", webUrlOf(apiUrl)).href, {
    method: "POST",
    headers: { accept: "application/json", "content-type": "application/json" },
    body: JSON.stringify(fields),
    signal: AbortSignal.timeout(30_000),
  });
  const { access_token, error } = tokenResponse.parse(await response.json());
  if (!access_token) throw new Error(`GitHub refused the sign-in: ${error ?? response.status}.`);
  return access_token;
}

/** Looks up a token's owner, and their role in each repository on which the App is installed. */
export async function lookUpPerson(
  apiUrl: string,
  token: string,
): Promise<{ login: string; userId: number; standings: RepoRole[] }> {
  const octokit = createOctokit(apiUrl, { auth: token });
  const [{ data: user }, installations] = await Promise.all([
    octokit.users.getAuthenticated(),
    octokit.paginate(octokit.apps.listInstallationsForAuthenticatedUser, { per_page: 100 }),
  ]);
  const standings: RepoRole[] = [];
  for (const { id: installation_id } of installations.filter(({ suspended_at }) => !suspended_at)) {
    const repositories = await octokit.paginate(octokit.apps.listInstallationReposForAuthenticatedUser, {
      installation_id,
      per_page: 100,
    });
    for (const found of repositories) {
      const { admin, push } = found.permissions ?? {};
      standings.push({
        repo: toRepo(found, installation_id),
        level: admin ? "admin" : push ? "write" : "read",
      });
    }
  }
  return { login: user.login, userId: user.id, standings };
}
