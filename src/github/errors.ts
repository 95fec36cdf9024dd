import { RequestError } from "@octokit/request-error";
import { PermanentError, TransientError } from "../run/errors.ts";

/** Converts an Octokit error to a `TransientError` or a `PermanentError`. Any other error is returned unchanged. */
export function toTypedError(error: unknown): unknown {
  if (!(error instanceof RequestError)) return error;
  const { status, message, request } = error;
  const isRateLimit = status === 429 || /rate limit|submitted too quickly/i.test(message);
  // These clear up once a rotated key is deployed, or a suspended installation is restored.
  const isLockedOut = status === 401 || (status === 403 && request.url.endsWith("/access_tokens"));
  const isTransient = status >= 500 || status === 408 || isRateLimit || isLockedOut;
  return new (isTransient ? TransientError : PermanentError)(message, { cause: error });
}

/** The HTTP status with which GitHub refused a request. Octokit gives a network failure the status 500. */
export function httpStatusOf(error: unknown): number | undefined {
  return error instanceof Error && error.cause instanceof RequestError ? error.cause.status : undefined;
}

/** The request's result, or `undefined` if GitHub answers 404 or 410. */
export async function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (httpStatusOf(error) === 404 || httpStatusOf(error) === 410) return undefined;
    throw error;
  }
}

/** The request's result, or `undefined` if GitHub refuses it for good. Use it for a feature that an account may lack. */
export async function unlessRefused<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof PermanentError) return undefined;
    throw error;
  }
}
