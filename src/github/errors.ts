import { RequestError } from "@octokit/request-error";
import { RemoteUnavailable } from "../git/git.ts";
import { LeaseLost } from "../store/lease.ts";

/** A write that did not fit is often taken back, and then the disk itself no longer shows it. */
const DISK_FULL = /no space left on device|out of diskspace|disk quota exceeded/i;

/** The HTTP status with which GitHub refused a request. Octokit gives a network failure the status 500. */
export function httpStatusOf(error: unknown): number | undefined {
  return error instanceof RequestError ? error.status : undefined;
}

/** Whether the same step may well work later. */
export function isTransient(error: unknown): boolean {
  if (error instanceof RemoteUnavailable || error instanceof LeaseLost) return true;
  if (!(error instanceof RequestError))
    return error instanceof Error && (DISK_FULL.test(error.message) || isTransient(error.cause));
  const isRateLimit = error.status === 429 || /rate limit|submitted too quickly/i.test(error.message);
  // A key is being rotated, or the installation is suspended.
  const isLockedOut =
    error.status === 401 || (error.status === 403 && error.request.url.endsWith("/access_tokens"));
  return error.status >= 500 || error.status === 408 || isRateLimit || isLockedOut;
}

/** The request's result, or `undefined` when what it names is not there. */
export async function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (httpStatusOf(error) === 404 || httpStatusOf(error) === 410) return undefined;
    throw error;
  }
}
