// An error gets its type where it happens, since only that code knows what it means. `classify` reads the type,
// and never the message: a message can quote what a harness wrote.

import { ZodError } from "zod";
import { hasCode, messageOf } from "../host/errors.ts";
import type { Failure } from "./outcome.ts";

/** The job's time has not come. It is put back for `ms`, or until something wakes it. That is no failure. */
export class RetryLater extends Error {
  readonly ms: number;

  constructor(ms: number, message = "The job must wait.") {
    super(message);
    this.ms = ms;
  }
}

/** This start of a run was stopped, and the run goes on in another. The message is for the status comment. */
export class Interrupted extends Error {}

/** Memory that the run was given has been taken away, so its work is dropped and it starts afresh. */
export class MemoryRevoked extends Interrupted {}

/** Something that we depend on is failing for now: GitHub, its git servers, Redis or the disk. */
export class TransientError extends Error {}

/** Another try would fail in the same way. */
export class PermanentError extends Error {}

/** The operator's configuration or a policy does not let the run go on. The message says what to change. */
export class ConfigError extends PermanentError {}

/** A failure for which we have words of our own. */
export class RunFailed extends PermanentError {
  readonly failure: Failure;

  constructor(cause: string, detail?: string) {
    super(cause);
    this.failure = { cause, detail };
  }
}

/** The run is no longer wanted. The message is the reason, for the status comment. */
export class Cancelled extends PermanentError {}

/** With the queues' back-off, these tries take about fifteen seconds. */
const MAX_UNEXPECTED_ERRORS = 5;

/**
 * Decides what becomes of a step that threw.
 *
 * - `wait`: nothing failed, and the step is taken again later.
 * - `retry`: it is tried again after a back-off.
 * - `fail`: it is given up, and people are told.
 *
 * An unexpected error may be a passing one or a bug, so it is retried a few times. `unexpectedErrors` counts those
 * that the step has thrown before.
 */
export function classify(error: unknown, unexpectedErrors = 0): "wait" | "retry" | "fail" {
  if (error instanceof RetryLater || error instanceof Interrupted) return "wait";
  if (error instanceof PermanentError) return "fail";
  return isUnexpected(error) && unexpectedErrors >= MAX_UNEXPECTED_ERRORS ? "fail" : "retry";
}

/** Whether nothing tells us what an error means. */
export function isUnexpected(error: unknown): boolean {
  const isOurs = [RetryLater, Interrupted, TransientError, PermanentError].some(
    (type) => error instanceof type,
  );
  const isDiskFull = hasCode(error, "ENOSPC") || hasCode(error, "EDQUOT");
  return !isOurs && !isRefusedByRedis(error) && !isDiskFull;
}

/** Redis refuses commands while it is full, loading or read-only. */
function isRefusedByRedis(error: unknown): boolean {
  return error instanceof Error && error.name === "ReplyError";
}

export function isRedisFull(error: unknown): boolean {
  return hasRedisCode(error, /\bOOM\b/);
}

/** As the old primary is after a failover. */
export function isRedisReadOnly(error: unknown): boolean {
  return hasRedisCode(error, /\bREADONLY\b/);
}

/** Redis has no error codes but the words in its replies. A transaction's own error lists those of its commands. */
function hasRedisCode(error: unknown, code: RegExp): boolean {
  if (!(error instanceof Error) || !isRefusedByRedis(error)) return false;
  const causes = "previousErrors" in error && Array.isArray(error.previousErrors) ? error.previousErrors : [];
  return code.test(error.message) || causes.some((cause) => hasRedisCode(cause, code));
}

/** What people are told of an error that ends a run. */
export function failureOf(error: unknown): Failure {
  if (error instanceof RunFailed) return error.failure;
  const cause =
    error instanceof ConfigError
      ? "The run cannot go on as it is configured."
      : "The run could not be carried out.";
  return { cause, detail: describeError(error) };
}

/** The message of an error that comes from data of an unexpected shape means nothing to people. It is for the log. */
export function describeError(error: unknown): string {
  return error instanceof ZodError
    ? "Something, most likely an answer from GitHub, was not in the form that familiard expects. The operator's log has the details."
    : messageOf(error);
}
