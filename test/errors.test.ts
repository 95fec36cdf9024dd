import { RequestError } from "@octokit/request-error";
import { ReplyError } from "ioredis";
import { expect, test } from "vitest";
import { z } from "zod";
import { gitError } from "../src/git/git.ts";
import { toTypedError } from "../src/github/errors.ts";
import {
  Cancelled,
  ConfigError,
  classify,
  describeError,
  failureOf,
  Interrupted,
  isRedisFull,
  RetryLater,
  RunFailed,
} from "../src/run/errors.ts";

const fromGitHub = (status, message = "No", url = "/repos/acme/app") =>
  toTypedError(new RequestError(message, status, { request: { method: "GET", url, headers: {} } }));
const fromRemote = (stderr) => gitError(["fetch"], stderr, { remote: {} });
const LURE = "No space left on device: rate limit, corrupt object file, HEAD.lock': File exists";

test.each([
  ["a job whose time has not come", new RetryLater(1), "wait", "wait"],
  ["a shutdown", new Interrupted(), "wait", "wait"],
  ["GitHub's 502", fromGitHub(502), "retry", "retry"],
  ["a rate limit", fromGitHub(403, "API rate limit exceeded"), "retry", "retry"],
  ["a suspended installation", fromGitHub(403, "No", "/app/installations/1/access_tokens"), "retry", "retry"],
  ["a git server that is down", fromRemote("The requested URL returned error: 503"), "retry", "retry"],
  ["a full Redis", new ReplyError("OOM command not allowed"), "retry", "retry"],
  ["a full disk", Object.assign(new Error("write"), { code: "ENOSPC" }), "retry", "retry"],
  ["GitHub's 404", fromGitHub(404), "fail", "fail"],
  ["a git server's refusal", fromRemote("The requested URL returned error: 403"), "fail", "fail"],
  ["a wrong configuration", new ConfigError(), "fail", "fail"],
  ["a cancellation", new Cancelled(), "fail", "fail"],
  ["a failure in the sandbox that sounds passing", new RunFailed(LURE, LURE), "fail", "fail"],
  ["git's complaint about a bundle that sounds passing", gitError(["index-pack"], LURE, {}), "retry", "fail"],
  ["a bug", new TypeError("undefined is not a function"), "retry", "fail"],
])("%s, at first and after five unexpected errors", (_, error, first, later) => {
  expect([classify(error), classify(error, 5)]).toEqual([first, later]);
});

test.each([
  ["OOM command not allowed when used memory > 'maxmemory'.", [], true],
  ["EXECABORT Transaction discarded because of previous errors.", ["OOM command not allowed"], true],
  ["EXECABORT Transaction discarded because of previous errors.", ["NOPERM no permissions"], false],
  ["READONLY You can't write against a read only replica.", [], false],
])("whether %s, after %j, says that Redis is full", (message, causes, isFull) => {
  const previousErrors = causes.map((cause) => new ReplyError(cause));
  expect(isRedisFull(Object.assign(new ReplyError(message), { previousErrors }))).toBe(isFull);
});

test("an answer of an unexpected shape is a sentence on the thread, and not the parser's report", () => {
  const { error } = z.object({ default_branch: z.string() }).safeParse({});
  const shown = [describeError(error), ...Object.values(failureOf(error))].join("\n");
  expect(shown).toContain("not in the form that familiard expects");
  expect(shown).not.toMatch(/[{[]|invalid_type/);
});
