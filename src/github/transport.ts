import { Octokit } from "@octokit/rest";
import { proxiedFetch } from "../host/outbound.ts";
import { toTypedError } from "./errors.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/** Where people and git reach a GitHub. On github.com and ghe.com the API has a host of its own; on Enterprise Server, a path. */
export function siteOf(apiUrl: string): URL {
  const { origin, pathname } = new URL(apiUrl);
  return new URL(pathname === "/" ? origin.replace("://api.", "://") : origin);
}

type Options = Pick<NonNullable<ConstructorParameters<typeof Octokit>[0]>, "auth" | "authStrategy"> & {
  /** Sees each response first. */
  onResponse?(response: Response, body: string): Promise<void>;
};

/** An Octokit that talks to one GitHub and nothing else, and throws typed errors. */
export function createOctokit(apiUrl: string, { onResponse, ...auth }: Options = {}): Octokit {
  const fetchFromGitHub = async (url: string, init: RequestInit) => {
    // The address of a list's next page comes from a response.
    if (new URL(url).origin !== new URL(apiUrl).origin)
      throw new Error(`${url} is not on the configured GitHub.`);
    const response = await proxiedFetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    // Octokit takes a body that breaks off for an empty one. Here, that is a failed request.
    const body = await response.clone().text();
    await onResponse?.(response, body);
    return response;
  };
  const silent = () => {};
  const octokit = new Octokit({
    ...auth,
    baseUrl: apiUrl,
    userAgent: "familiard",
    request: { fetch: fetchFromGitHub },
    log: { debug: silent, info: silent, warn: silent, error: silent },
  });
  octokit.hook.error("request", (error) => {
    throw toTypedError(error);
  });
  return octokit;
}
