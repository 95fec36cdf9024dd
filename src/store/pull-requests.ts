import type { Redis } from "ioredis";
import type { Repo } from "../run/thread.ts";
import { DAY_SECONDS, Documents, type RedisCommand } from "./documents.ts";
import { USAGE_DAYS, usageCommands } from "./spending.ts";

/** `rounds` counts the run that opened the pull request, and each later one that pushed to it. */
type Closure = { state: "merged" | "closed"; at: number; rounds: number; familiar: string; repository: Repo };

type History = { followUps: string[]; ending?: Closure };

const keyOf = ({ id }: Repo, number: number) => `${id}:${number}`;

/** What became of familiars' pull requests. Each method is safe to repeat. */
export class PullRequests {
  readonly #histories: Documents<History>;

  constructor(redis: Redis) {
    this.#histories = new Documents<History>(redis, "pull-request", {
      seconds: USAGE_DAYS * DAY_SECONDS,
      // One that is closed, reopened and merged counts once.
      effectsOf: (before, { ending }) =>
        before?.ending === ending ? [] : [...countCommands(before?.ending, -1), ...countCommands(ending, 1)],
    });
  }

  async addFollowUp(repository: Repo, number: number, run: string): Promise<void> {
    await this.#histories.update(keyOf(repository, number), (history = { followUps: [] }) =>
      history.followUps.includes(run) ? undefined : { ...history, followUps: [...history.followUps, run] },
    );
  }

  async end(number: number, ending: Omit<Closure, "rounds">): Promise<void> {
    await this.#histories.update(keyOf(ending.repository, number), (history = { followUps: [] }) => {
      const known = history.ending;
      const isLater =
        !known || (known.state === "closed" && (ending.state === "merged" || ending.at > known.at));
      return isLater
        ? { ...history, ending: { ...ending, rounds: 1 + history.followUps.length } }
        : undefined;
    });
  }

  async reopen(repository: Repo, number: number, at: number): Promise<void> {
    await this.#histories.update(keyOf(repository, number), (history) =>
      history?.ending?.state === "closed" && history.ending.at <= at
        ? { followUps: history.followUps }
        : undefined,
    );
  }

  async endingOf(repository: Repo, number: number): Promise<Pick<Closure, "state" | "rounds"> | undefined> {
    const ending = (await this.#histories.get(keyOf(repository, number)))?.ending;
    return ending && { state: ending.state, rounds: ending.rounds };
  }
}

function countCommands(ending: Closure | undefined, sign: 1 | -1): RedisCommand[] {
  if (!ending) return [];
  const amounts =
    ending.state === "merged" ? { merged: sign, rounds: sign * ending.rounds } : { closed: sign };
  return usageCommands(ending, amounts, ending.at);
}
