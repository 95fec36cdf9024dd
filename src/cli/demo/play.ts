import { setTimeout as sleep } from "node:timers/promises";
import { git } from "../../git/git.ts";
import { isNotPushed } from "../../run/publish-result.ts";
import { isSettled } from "../../run/run.ts";
import { commitOf } from "../../simulator/github/git-storage.ts";
import type { Interceptor, SimulatedGitHub } from "../../simulator/github/simulated-github.ts";
import { type Issue, isPull, type Repository } from "../../simulator/github/world.ts";
import type { Script } from "../../simulator/model/scripted-model.ts";
import type { Store } from "../../store/store.ts";
import { printHeading, printStep, showDiff, showWrite } from "./narrator.ts";
import {
  CARELESS_CHANGE,
  FILES,
  ISSUE,
  LATER_QUESTION,
  LONG_TASK,
  MEMORY_KEY,
  nextStep,
  QUESTION,
  REVIEW_COMMENT,
  STRANGERS_ISSUE,
} from "./story.ts";

export const LOGIN = "cody-familiar";

const SCENE_TIMEOUT_MS = 60_000;

/** Sets up the demo. `script` answers for the model, and `play` performs Alice's actions and prints what follows. */
export async function setUpDemo(github: SimulatedGitHub, { isVerbose }: { isVerbose: boolean }) {
  const repo = await github.addRepository({
    owner: "acme",
    name: "greeter",
    roles: { alice: "admin" },
    files: FILES,
  });
  const alice = github.person(repo, "alice");
  let showBrief = async () => {};
  let isNarrated = isVerbose;

  const script: Script = async (conversation) => {
    if (conversation.outputs.length === 0 && isNarrated) await showBrief();
    showBrief = async () => {};
    const step = nextStep(conversation);
    if ("run" in step && isNarrated) printStep("harness", `$ ${step.run}`);
    return step;
  };

  async function play(store: Store, signal: AbortSignal): Promise<void> {
    github.interceptors.push(narrateWrites(repo));
    const until = async <T>(probe: () => Promise<T | undefined>): Promise<T> => {
      const deadline = Date.now() + SCENE_TIMEOUT_MS;
      while (Date.now() < deadline) {
        const seen = await probe();
        if (seen !== undefined) return seen;
        signal.throwIfAborted();
        await sleep(20);
      }
      throw new Error("The demo's run did not end within a minute.");
    };

    const scene = async (title: string, thread: Issue, act: () => Promise<unknown>) => {
      printHeading(title);
      const earlier = thread.comments.length;
      const run = () => until(async () => store.runs.get(runIdOn(thread, earlier)));
      showBrief = async () => printStep("brief", describeBrief((await run()).inputs?.brief));
      await act();
      const { outcome, result } = await until(async () => [await run()].find(isSettled));
      if (outcome.status !== "done" || isNotPushed(result))
        throw new Error("\nThe run did not succeed. Its status comment, above, says why.");
    };

    const issue = await alice.openIssue(ISSUE);
    await scene(`1. Alice assigns issue #1 to Cody: "${ISSUE.title}"`, issue, () =>
      alice.assign(issue, LOGIN),
    );

    const pull = repo.issues.find(isPull);
    if (!pull) throw new Error("\nThe run opened no pull request.");
    await scene(`2. Alice reviews the pull request: "${REVIEW_COMMENT.body}"`, pull, () =>
      alice.review(pull, { comments: [REVIEW_COMMENT] }),
    );
    await scene(`3. Alice asks: "${QUESTION}"`, pull, () => alice.comment(pull, QUESTION));

    const commandThenAsk = (command: string) => async () => {
      showBrief = async () => {};
      printStep("alice", command);
      await alice.comment(pull, command);
      await until(async () => (await store.queues.pending()) === 0 || undefined);
      printStep("alice", LATER_QUESTION);
      await alice.comment(pull, LATER_QUESTION);
    };
    await scene(
      "4. Alice approves what Cody proposed to remember, and a later run uses it",
      pull,
      commandThenAsk(`@cody approve ${MEMORY_KEY}`),
    );
    await scene("5. Alice has it forgotten", pull, commandThenAsk(`@cody forget ${MEMORY_KEY}`));

    const careless = await github.person(repo, "bob").openPull({ head: "tidy-up", files: CARELESS_CHANGE });
    await scene('6. Bob opens a pull request of his own, and Alice comments: "@cody verify"', careless, () =>
      alice.comment(careless, "@cody verify"),
    );
  }

  /** For `--serve`: leaves something to do on each of the dashboard's pages. */
  async function seedDashboard(store: Store): Promise<void> {
    isNarrated = false;
    github.interceptors.pop();
    github.world.signedIn = "alice";
    await alice.assign(await github.person(repo, "a-stranger").openIssue(STRANGERS_ISSUE), LOGIN);
    while ((await store.queues.pending()) > 0) await sleep(20);
    await alice.openIssue(LONG_TASK);
  }

  return { script, play, seedDashboard };
}

function narrateWrites(repo: Repository): Interceptor {
  let shown = repo.defaultBranch;
  return async (call, proceed) => {
    const response = await proceed();
    if (response.ok && call.kind === "api" && call.method !== "GET") showWrite(call);
    if (call.path.endsWith("/git-receive-pack")) {
      const branch = await git(["for-each-ref", "--format=%(refname)", "refs/heads/cody"], {
        cwd: repo.gitDir,
      });
      showDiff(await git(["diff", shown, branch], { cwd: repo.gitDir }));
      shown = (await commitOf(repo, branch)) ?? shown;
    }
    return response;
  };
}

/** Reads a run's id from the first status comment after the `earlier` comments. */
function runIdOn({ comments }: Issue, earlier: number): string {
  return (
    /familiard:(\w+):status/.exec(
      comments
        .slice(earlier)
        .map(({ body }) => body)
        .join(),
    )?.[1] ?? ""
  );
}

/** The brief as compact JSON: one line for each field of the task, and one for each other part. */
function describeBrief(brief: unknown): string {
  const parts = Object.entries(brief ?? {}).map(
    ([key, value]) => `"${key}": ${JSON.stringify(value, null, key === "task" ? 2 : 0)}`,
  );
  return `{ ${parts.join(",\n").replaceAll("\n", "\n  ")} }`;
}
