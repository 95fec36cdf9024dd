// A run's status comment and its check runs. Each is made once, and then edited in place.

import type { Deps } from "../deps.ts";
import { type CheckState, checkRunWrite, editCheckRun } from "../github/check-runs.ts";
import { commentWrite, editComment } from "../github/comments.ts";
import { unlessGone } from "../github/errors.ts";
import { threadOf } from "../run/origin.ts";
import type { Run } from "../run/run.ts";
import type { Byline } from "./render/footer.ts";
import { type Notice, noticeText } from "./render/notices.ts";

export type ProgressDeps = Deps<"config" | "env" | "github" | "store" | "log">;

/** A run has one check on the commit that it started from, and another on a commit that it pushed there. */
type Check = CheckState & { commit?: string; role?: "check" | "pushed" };

export function bylineOf({ id, familiar }: Run, { config, env }: Deps<"config" | "env">): Byline {
  const name = config.familiars.find((each) => each.id === familiar)?.displayName ?? familiar;
  return { name, url: env.FAMILIARD_PUBLIC_URL && `${env.FAMILIARD_PUBLIC_URL}/runs/${id}` };
}

/** With `isFirstOnly`, a comment that is there already stays as it is. */
export async function setStatus(
  run: Run,
  body: string,
  { github, store }: ProgressDeps,
  { isFirstOnly = false } = {},
): Promise<void> {
  const thread = threadOf(run);
  // It would be one more comment for each push, and its check says the same.
  if (!thread || (run.task.kind === "verify" && run.actorKind === "system")) return;
  const client = github.client(run.repository);
  const message = { marker: `${run.id}:status`, number: thread.number, body };
  const post = () => store.writes.once(message.marker, commentWrite(client, message));

  const { id, isNew } = await post();
  if (isNew || isFirstOnly || (await unlessGone(editComment(client, id, message)))) return;
  // Someone deleted it.
  await store.writes.markAttempted(message.marker);
  const again = await post();
  if (!again.isNew) await editComment(client, again.id, message);
}

/** Without a `commit` to attach to, this only changes a check that an earlier start made. */
export async function setCheck(
  run: Run,
  { commit, role = "check", ...given }: Check,
  deps: ProgressDeps,
): Promise<void> {
  const { writes } = deps.store;
  const { name, url } = bylineOf(run, deps);
  const state = { ...given, url };
  const client = deps.github.client(run.repository);
  const marker = `${run.id}:${role}`;
  const check = commit
    ? await writes.once(marker, checkRunWrite(client, { ...state, commit, marker, name }))
    : await writes.made(marker).then((made) => made && { ...made, isNew: false });
  if (check && !check.isNew) await editCheckRun(client, check.id, state);
}

// The functions below never throw: a run goes on whether or not its progress can be shown.

export function showNotice(run: Run, notice: Notice, deps: ProgressDeps): Promise<void> {
  // "Queued" must not replace the news of a run that has started meanwhile.
  const options = { isFirstOnly: notice.kind === "queued" };
  return logFailure(run, setStatus(run, noticeText(run, notice, bylineOf(run, deps)), deps, options), deps);
}

export function showWorkingCheck(run: Run, commit: string, deps: ProgressDeps): Promise<void> {
  const check: Check = {
    commit,
    title: "Working",
    summary: `Requested by ${run.actor}.`,
    buttons: ["cancel", "status", "help"],
  };
  return logFailure(run, setCheck(run, check, deps), deps);
}

export async function showInterrupted(run: Run, why: string, deps: ProgressDeps): Promise<void> {
  await showNotice(run, { kind: "interrupted", why }, deps);
  await logFailure(run, setCheck(run, { title: "Interrupted", summary: why, isWaiting: true }, deps), deps);
}

function logFailure(run: Run, update: Promise<void>, { log }: Deps<"log">): Promise<void> {
  return update.catch((err) => log.warn({ run: run.id, err }, "Could not show a run's progress"));
}
