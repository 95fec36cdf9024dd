// GitHub's servers learn of a new token, commit or comment a few seconds apart. Until then, some of them deny it.

import type { Moment } from "../run/trigger.ts";
import { httpStatusOf } from "./errors.ts";

type Refusal = { status: number; body: string };

/** The reasons for a 403 that have nothing to do with the token. */
const NOT_THE_TOKEN = /rate limit|is locked|archived|upgrade to github/i;
const UNKNOWN_COMMIT = /No commits between|"head"[^}]*"invalid"|No commit found|(SHA|Object) does not exist/;

/** Whether GitHub may have refused a request only because its token is new. */
export function mayNotKnowToken({ status, body }: Refusal): boolean {
  return status === 401 || (status === 403 && !NOT_THE_TOKEN.test(body));
}

/** Whether GitHub may have refused a write only because the thread, comment or commit that it names is new. */
export function mayNotKnowSubject({ status, body }: Refusal): boolean {
  return status === 404 || (status === 422 && UNKNOWN_COMMIT.test(body));
}

/** Whether a read may have failed only because it was about something that a recent delivery announced. */
export function mayBeReadTooEarly(error: unknown, { receivedAt }: Moment, lagMs: number): boolean {
  return httpStatusOf(error) === 404 && Date.now() < receivedAt + lagMs;
}
