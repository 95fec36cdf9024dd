import type { Familiar } from "../config/config.ts";
import type { GitHubApp } from "../github/app.ts";
import { type Check, checkRun, editCheckRun } from "../github/check-runs.ts";
import { comment, editComment } from "../github/comments.ts";
import { unlessGone } from "../github/errors.ts";
import type { Log } from "../host/log.ts";
import type { Run } from "../store/run.ts";
import type { Writes } from "../store/writes.ts";
import { footer } from "./ending.ts";

type Needs = { familiars: Familiar[]; github: GitHubApp; writes: Writes; log: Log };

/** A run's one status comment and one check run, each made once and then edited in place. */
export class Progress {
  readonly #needs: Needs;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  nameOf({ familiar }: Run): string {
    return this.#needs.familiars.find(({ id }) => id === familiar)?.displayName ?? familiar;
  }

  // The notices of a run under way never throw: it goes on without them.

  working(run: Run): Promise<void> {
    return this.#notice(
      run,
      `**${this.nameOf(run)} is working on this.** To stop it, comment \`@${run.familiar} cancel\`.`,
    );
  }

  interrupted(run: Run): Promise<void> {
    return this.#notice(
      run,
      `**${this.nameOf(run)} was interrupted,** because familiard stopped. The run starts again when it is back.`,
    );
  }

  delayed(run: Run): Promise<void> {
    return this.#notice(
      run,
      `**${this.nameOf(run)} has finished,** but GitHub is not taking the result. It is kept, and will be tried again.`,
    );
  }

  checking(run: Run, commit: string): Promise<void> {
    return this.#attempt(
      run,
      this.setCheck(run, { commit, title: "Working", summary: `Requested by ${run.actor}.` }),
    );
  }

  async setStatus(run: Run, body: string): Promise<void> {
    const { github, writes } = this.#needs;
    const client = github.client(run.thread.repo);
    const message = { marker: `${run.id}:status`, number: run.thread.number, body };
    const post = () => writes.once(message.marker, comment(client, message));

    const { id, isNew } = await post();
    if (isNew || (await unlessGone(editComment(client, id, message)))) return;
    // Someone deleted it.
    await writes.markAttempted(message.marker);
    await post();
  }

  async setCheck(run: Run, state: Omit<Check, "marker" | "name">): Promise<void> {
    const { github, writes } = this.#needs;
    const client = github.client(run.thread.repo);
    const check = { ...state, marker: `${run.id}:check`, name: this.nameOf(run) };
    const { id, isNew } = await writes.once(check.marker, checkRun(client, check));
    if (!isNew) await editCheckRun(client, id, check);
  }

  #notice(run: Run, text: string): Promise<void> {
    return this.#attempt(run, this.setStatus(run, `${text}\n\n${footer(this.nameOf(run), run.id)}`));
  }

  #attempt(run: Run, update: Promise<void>): Promise<void> {
    return update.catch((err) =>
      this.#needs.log.warn({ run: run.id, err }, "Could not show a run's progress"),
    );
  }
}
