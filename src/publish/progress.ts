import type { Familiar } from "../config/config.ts";
import type { GitHubApp } from "../github/app.ts";
import { type CheckState, checkRun, editCheckRun } from "../github/check-runs.ts";
import { comment, editComment } from "../github/comments.ts";
import { unlessGone } from "../github/errors.ts";
import type { Log } from "../host/log.ts";
import type { Run } from "../run/run.ts";
import type { Writes } from "../store/writes.ts";
import { cut } from "../text/markdown.ts";
import { detailBlock } from "./render/compose.ts";
import { footer, type Voice } from "./render/footer.ts";

const STEP_LENGTH = 100;

type Options = { familiars: Familiar[]; github: GitHubApp; writes: Writes; log: Log; publicUrl?: string };

/** A run's status comment and its check runs, each made once and then edited in place. */
export class Progress {
  readonly #deps: Options;

  constructor(deps: Options) {
    this.#deps = deps;
  }

  nameOf({ familiar }: Run): string {
    return this.#deps.familiars.find(({ id }) => id === familiar)?.displayName ?? familiar;
  }

  voiceOf(run: Run): Voice {
    const { publicUrl } = this.#deps;
    return { name: this.nameOf(run), url: publicUrl && `${publicUrl}/runs/${run.id}` };
  }

  // The notices of a run under way never throw: it goes on without them.

  working(run: Run, steps: string[] = []): Promise<void> {
    const lines = steps.map((step) => cut(step.replace(/\s+/g, " "), STEP_LENGTH));
    const headline = `**${this.nameOf(run)} is working on this.** To stop it, comment \`@${run.familiar} cancel\`.`;
    return this.#notice(run, [headline, detailBlock(lines.join("\n"))].filter(Boolean).join("\n\n"));
  }

  /** It never edits, so it cannot replace the news of a run that has started meanwhile. */
  async queued(run: Run, why: string): Promise<void> {
    const { github, writes } = this.#deps;
    const body = `**${this.nameOf(run)} will get to this.** ${why}\n\n${footer(run, this.voiceOf(run))}`;
    const message = { marker: `${run.id}:status`, number: run.thread.number, body };
    await this.#attempt(run, writes.once(message.marker, comment(github.client(run.thread.repo), message)));
  }

  async interrupted(run: Run, why: string): Promise<void> {
    await this.#notice(run, `**${this.nameOf(run)} was interrupted.** ${why}`);
    await this.#attempt(run, this.setCheck(run, { title: "Interrupted", summary: why, isWaiting: true }));
  }

  waiting(run: Run, error: string): Promise<void> {
    return this.#notice(
      run,
      `**${this.nameOf(run)} cannot start yet,** and will try again.\n\n${detailBlock(error)}`,
    );
  }

  delayed(run: Run): Promise<void> {
    return this.#notice(
      run,
      `**${this.nameOf(run)} has finished,** but the result cannot be published yet. It is kept, and will be tried again.`,
    );
  }

  checking(run: Run, commit: string): Promise<void> {
    return this.#attempt(
      run,
      this.setCheck(run, {
        commit,
        title: "Working",
        summary: `Requested by ${run.actor}.`,
        buttons: ["cancel", "status", "help"],
      }),
    );
  }

  async setStatus(run: Run, body: string): Promise<void> {
    const { github, writes } = this.#deps;
    const client = github.client(run.thread.repo);
    const message = { marker: `${run.id}:status`, number: run.thread.number, body };
    const post = () => writes.once(message.marker, comment(client, message));

    const { id, isNew } = await post();
    if (isNew || (await unlessGone(editComment(client, id, message)))) return;
    // Someone deleted it.
    await writes.markAttempted(message.marker);
    await post();
  }

  /** Without a commit to attach to, it only changes a check that an earlier start made. */
  async setCheck(
    run: Run,
    { commit, ...given }: CheckState & { commit?: string },
    place: "check" | "pushed" = "check",
  ): Promise<void> {
    const state = { ...given, url: this.voiceOf(run).url };
    const { github, writes } = this.#deps;
    const client = github.client(run.thread.repo);
    const marker = `${run.id}:${place}`;
    const check = commit
      ? await writes.once(marker, checkRun(client, { ...state, commit, marker, name: this.nameOf(run) }))
      : await writes.made(marker).then((made) => made && { ...made, isNew: false });
    if (check && !check.isNew) await editCheckRun(client, check.id, state);
  }

  #notice(run: Run, text: string): Promise<void> {
    return this.#attempt(run, this.setStatus(run, `${text}\n\n${footer(run, this.voiceOf(run))}`));
  }

  async #attempt(run: Run, update: Promise<unknown>): Promise<void> {
    await update.catch((err) => this.#deps.log.warn({ run: run.id, err }, "Could not show a run's progress"));
  }
}
