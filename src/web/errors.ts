import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { httpStatusOf } from "../github/errors.ts";
import type { Log } from "../host/log.ts";
import { UnreadablePolicy } from "../policy/policies.ts";
import { TransientError } from "../run/errors.ts";
import { BlobStoreUnavailable, DamagedBlob } from "../store/blobs/blobs.ts";
import { StoreUnavailable } from "../store/store.ts";

/** Answers 404. What a viewer may not see gets the same answer as what does not exist. */
export function notFound(message = "There is nothing here, or you may not see it."): never {
  throw new HTTPException(404, { message });
}

/** The status and message with which to answer an error. An unexpected error's details go only to the log. */
export function toHttpError(
  err: Error,
  c: Context,
  log: Log,
): { status: ContentfulStatusCode; message: string } {
  if (err instanceof HTTPException)
    return { status: err.status, message: err.message || "The request was refused." };
  if (err instanceof StoreUnavailable)
    return { status: 503, message: "Redis is not answering. Try again soon." };
  if (err instanceof BlobStoreUnavailable)
    return { status: 503, message: "The blob store is not answering. Try again soon." };
  if (err instanceof DamagedBlob) return { status: 410, message: err.message };
  if (err instanceof TransientError)
    return { status: 502, message: "GitHub is not answering. Try again soon." };
  if (err instanceof UnreadablePolicy)
    return { status: 409, message: "The policy cannot be read, so nothing was done." };
  if (httpStatusOf(err) !== undefined) return { status: 502, message: `GitHub refused that: ${err.message}` };
  log.warn({ err, path: c.req.path }, "A request failed");
  return { status: 500, message: "Internal error." };
}
