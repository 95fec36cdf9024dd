// Reads the log of a GitHub Actions job for the steps that failed.

import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { proxiedFetch } from "../host/outbound.ts";
import { isSecureUrl } from "../host/sockets.ts";
import { classify } from "../run/errors.ts";
import type { Repo } from "../run/thread.ts";
import { withoutTerminalCodes } from "../text/plain.ts";
import type { GitHubApp } from "./app.ts";
import { httpStatusOf } from "./errors.ts";

const UNREADABLE_LOG = "The job's log cannot be read.";
const LOG_TIMEOUT_MS = 60_000;
const MAX_STEPS = 3;

/** In characters: of a line, of each step's start, of the errors in its middle, and of all steps' ends together. */
const KEPT = { line: 1000, start: 1000, errors: 1000, ends: 9000 };

const TIMESTAMP = /^\ufeff?\d{4}-\S{1,40}Z /;
const STEP_START = /^(##\[group\]Run |Post job cleanup)/;
const ERROR = "##[error]";
const OMISSION = "[…]";

/** The steps that failed, or a sentence on why the log is unavailable. A job's id equals its check run's. */
export async function fetchFailedSteps(github: GitHubApp, repo: Repo, job_id: number): Promise<string> {
  const { octokit, where } = github.client(repo, "logs");
  try {
    // The log is on another host, so the redirect is followed by hand, without the token.
    const { headers } = await octokit.actions.downloadJobLogsForWorkflowRun({
      ...where,
      job_id,
      request: { redirect: "manual" },
    });
    const { location = "" } = headers;
    if (!URL.canParse(location) || !isSecureUrl(new URL(location))) return UNREADABLE_LOG;
    const { ok, body } = await proxiedFetch(location, { signal: AbortSignal.timeout(LOG_TIMEOUT_MS) });
    if (!ok || !body) return UNREADABLE_LOG;

    const log = new JobLog();
    for await (const line of createInterface({
      input: Readable.from(body),
      crlfDelay: Number.POSITIVE_INFINITY,
    }))
      log.add(line);
    return log.toString();
  } catch (error) {
    if (classify(error) !== "fail") throw error;
    return httpStatusOf(error) === 422
      ? "The App needs the permission `actions: read` to read this job's log."
      : UNREADABLE_LOG;
  }
}

/** Takes a log line by line, and keeps the last steps that reported an error. If none did, it keeps the log's end. */
export class JobLog {
  readonly #whole = new Step();
  #current = new Step();
  #failed: Step[] = [];

  add(raw: string): void {
    const line = shorten(withoutTerminalCodes(raw.replace(TIMESTAMP, "")));
    if (STEP_START.test(line)) this.#current = new Step();
    if (line.startsWith(ERROR) && !this.#failed.includes(this.#current))
      this.#failed = [...this.#failed, this.#current].slice(-MAX_STEPS);
    this.#current.add(line);
    this.#whole.add(line);
  }

  toString(): string {
    const steps = this.#failed.length > 0 ? this.#failed : [this.#whole];
    return steps.map((step) => step.excerpt(KEPT.ends / steps.length)).join(`\n${OMISSION}\n`);
  }
}

/** A step's start has its command. A problem matcher can mark errors anywhere, and most tools sum up at the end. */
class Step {
  readonly #start = new Lines();
  readonly #errors = new Lines();
  readonly #end = new Lines();
  #isCut = false;

  add(line: string): void {
    (this.#start.length < KEPT.start ? this.#start : this.#end).push(line);
    this.#cutEnd(KEPT.ends);
  }

  excerpt(endLength: number): string {
    this.#cutEnd(endLength);
    const middle = this.#isCut ? [OMISSION, ...this.#errors.all] : [];
    return [...this.#start.all, ...middle, ...this.#end.all].join("\n").trim();
  }

  #cutEnd(length: number): void {
    while (this.#end.length > length) {
      const line = this.#end.shift();
      this.#isCut = true;
      if (line.startsWith(ERROR) && this.#errors.length < KEPT.errors) this.#errors.push(line);
    }
  }
}

/** `length` is in characters. */
class Lines {
  readonly all: string[] = [];
  length = 0;

  push(line: string): void {
    this.all.push(line);
    this.length += line.length + 1;
  }

  shift(): string {
    const line = this.all.shift() ?? "";
    this.length -= line.length + 1;
    return line;
  }
}

/** Cuts between words, since half of a secret would not be redacted. */
function shorten(line: string): string {
  return line.length > KEPT.line ? `${line.slice(0, line.lastIndexOf(" ", KEPT.line) + 1)}${OMISSION}` : line;
}
