import { Octokit } from "@octokit/rest";
import { proxiedFetch } from "../host/outbound.ts";
import { toTypedError } from "./errors.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/**
 * The web and git address for an API URL. On github.com and ghe.com the API has its own host. On Enterprise Server it
 * is a path.
 */
export function webUrlOf(apiUrl: string): URL {
  const { origin, pathname } = new URL(apiUrl);
  return new URL(pathname === "/" ? origin.replace("://api.", "://") : origin);
}

type Options = Pick<NonNullable<ConstructorParameters<typeof Octokit>[0]>, "auth" | "authStrategy"> & {
  /** Called with each response, before Octokit handles it. */
  onResponse?(response: Response, body: string): Promise<void>;
};

/** Creates an Octokit that sends requests only to `apiUrl`'s origin, and throws typed errors. */
export function createOctokit(apiUrl: string, { onResponse, ...auth }: Options = {}): Octokit {
  const fetchFromGitHub = async (url: string, init: RequestInit) => {
    // Pagination follows URLs from responses, which must not take the token to another host.
    if (new URL(url).origin !== new URL(apiUrl).origin)
      throw new Error(`${url} is not on the configured GitHub.`);
    const response = await proxiedFetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    // Octokit treats a truncated body as an empty one. Reading it here makes that an error.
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
