import { proxiedFetch } from "../host/outbound.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/** Where people and git reach a GitHub. On github.com and ghe.com the API has a host of its own; on Enterprise Server, a path. */
export function siteOf(apiUrl: string): URL {
  const { origin, pathname } = new URL(apiUrl);
  return new URL(pathname === "/" ? origin.replace("://api.", "://") : origin);
}

/** For an Octokit that talks to one GitHub and nothing else. `onAnswer` sees each response first. */
export function octokitOptions(
  apiUrl: string,
  onAnswer?: (response: Response, body: string) => Promise<void>,
) {
  const silent = () => {};
  const fetchFromGitHub = async (url: string, init: RequestInit) => {
    // The address of a list's next page comes from a response.
    if (new URL(url).origin !== new URL(apiUrl).origin)
      throw new Error(`${url} is not on the configured GitHub.`);
    const response = await proxiedFetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    // Octokit takes a body that breaks off for an empty one. Here, that is a failed request.
    const body = await response.clone().text();
    await onAnswer?.(response, body);
    return response;
  };
  return {
    baseUrl: apiUrl,
    userAgent: "familiard",
    request: { fetch: fetchFromGitHub },
    log: { debug: silent, info: silent, warn: silent, error: silent },
  };
}
