import { Octokit } from "@octokit/rest";
import { proxiedFetch } from "../host/outbound.ts";
import { repeatWhile } from "../host/timers.ts";
import { toTypedError } from "./errors.ts";
import { graphqlErrorIn } from "./graphql.ts";
import { mayNotKnowSubject, mayNotKnowToken } from "./lag.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/**
 * The web and git address for an API URL. On github.com and ghe.com the API has its own host. On Enterprise Server it
 * is a path.
 */
export function webUrlOf(apiUrl: string): URL {
  const { origin, pathname } = new URL(apiUrl);
  return new URL(pathname === "/" ? origin.replace("://api.", "://") : origin);
}

/** An installation token. GitHub may refuse it until `settledAt`. */
export type Token = { token: string; settledAt: number };

type Options = Pick<NonNullable<ConstructorParameters<typeof Octokit>[0]>, "auth" | "authStrategy"> & {
  /** In place of `auth`. It is called for each request. */
  getToken?(): Token;
  /** For how long a write is repeated while GitHub does not know what it names. */
  lagMs?: number;
  /** Called with each response, before Octokit handles it. */
  onResponse?(response: Response, body: string): Promise<void>;
};

/** Creates an Octokit that sends requests only to `apiUrl`'s origin, and throws typed errors. */
export function createOctokit(
  apiUrl: string,
  { getToken, lagMs = 0, onResponse, ...auth }: Options = {},
): Octokit {
  const fetchFromGitHub = async (url: string, init: RequestInit) => {
    // Pagination follows URLs from responses, which must not take the token to another host.
    if (new URL(url).origin !== new URL(apiUrl).origin)
      throw new Error(`${url} is not on the configured GitHub.`);
    const { token, settledAt = 0 } = getToken?.() ?? {};
    const headers = { ...init.headers, ...(token && { authorization: `token ${token}` }) };
    const knownAt = init.method === "GET" ? 0 : Date.now() + lagMs;

    const { response, body } = await repeatWhile(
      () => send(url, { ...init, headers }),
      (answer, startedAt) =>
        (startedAt < settledAt && mayNotKnowToken(answer)) ||
        (startedAt < knownAt && mayNotKnowSubject(answer)),
    );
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

async function send(url: string, init: RequestInit) {
  const response = await proxiedFetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  // Octokit treats a truncated body as an empty one. Reading it here makes that an error.
  const body = await response.clone().text();
  const error = url.endsWith("/graphql") && response.ok && graphqlErrorIn(body);
  if (!error) return { response, status: response.status, body };
  const { status, message } = error;
  return { response: Response.json({ message }, { status, headers: response.headers }), status, body };
}
