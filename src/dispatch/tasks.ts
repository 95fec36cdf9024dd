// Tasks with no thread, from the API, the command line or the dashboard. Whoever may start one counts as a maintainer.

import { z } from "zod";
import { branchName } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { hasBranch } from "../github/repositories.ts";
import { refusalOf } from "../policy/policies.ts";
import { type Request, runIdOf } from "../run/request.ts";
import { isActive, type Run } from "../run/run.ts";
import { type Repo, repoName } from "../run/thread.ts";
import { withoutInvisible } from "../text/plain.ts";
import { asRevision } from "./plans.ts";
import { answering } from "./questions.ts";
import type { ActionResult, Principal } from "./run-actions.ts";
import { waitOf } from "./waiting.ts";

/** As long as a comment on GitHub can be. */
const MAX_LENGTH = 65_536;

export const taskWords = z
  .string()
  .transform((text) => withoutInvisible(text).replaceAll("\r\n", "\n").trim())
  .pipe(z.string().min(1, "must not be empty").max(MAX_LENGTH, `may have at most ${MAX_LENGTH} characters`));

export const newTask = z.strictObject({
  repository: z
    .string()
    .trim()
    .regex(/^[\w.-]+\/[\w.-]+$/, "expected OWNER/NAME"),
  task: taskWords,
  familiar: z.string().optional(),
  base: branchName.optional(),
});

export type NewTask = z.output<typeof newTask>;

/** `mistake` is for what the request itself gets wrong, and `refused` for what is not possible now. */
export type Started =
  { kind: "started" | "repeated"; run: Run } | { kind: "mistake" | "refused"; message: string };

type TaskDeps = Deps<"config" | "github" | "policies" | "store" | "redactRequest">;

/** The same `principal.source` gives the same run. */
export async function startTask(
  asked: NewTask,
  repository: Repo,
  principal: Principal,
  deps: TaskDeps,
): Promise<Started> {
  const { config, github, policies, store, redactRequest } = deps;
  const familiar = config.familiars.find(({ id }) => id === (asked.familiar ?? id));
  if (!familiar)
    return {
      kind: "mistake",
      message: `There is no such familiar. These are: ${config.familiars.map(({ id }) => id).join(", ")}.`,
    };

  const id = runIdOf(`task ${principal.source}`);
  const request: Request = {
    id,
    familiar: familiar.id,
    repository,
    origin: { kind: "api", task: id },
    task: { kind: "make_change", words: redactRequest.markdown(asked.task) },
    base: asked.base,
    ...requesterOf(principal),
  };
  const isRepeat = (await store.runs.get(id)) !== undefined;
  if (!isRepeat) {
    const refusal = refusalOf(await policies.of(repository), principal.access, familiar.displayName);
    if (refusal) return { kind: "refused", message: refusal };
    if (asked.base && !(await hasBranch(github.client(repository), asked.base)))
      return { kind: "mistake", message: `${repoName(repository)} has no branch ${asked.base}.` };
  }

  const run = await store.queues.withFollowUp(request, () =>
    store.inboxes.submit(request).then(() => store.runs.get(id)),
  );
  const keyOf = (each: Request) => JSON.stringify([each.repository.id, each.familiar, each.task, each.base]);
  if (!run || keyOf(run) !== keyOf(request))
    return { kind: "refused", message: "That key has been used for another task." };
  return { kind: isRepeat ? "repeated" : "started", run };
}

/**
 * Starts the run that goes on from a question, or that revises a plan. A question has one such run, however often it is
 * answered.
 */
export async function answerQuestion(
  asking: Run,
  answer: string,
  principal: Principal,
  { store, redactRequest }: TaskDeps,
): Promise<ActionResult> {
  const { familiar, repository, origin } = asking;
  const wait = await waitOf(asking, store);
  // A plan is open again if its revision fails.
  const id = runIdOf(wait === "go" ? `revision ${principal.source}` : `answer ${asking.id}`);
  const task = { kind: "respond_to_mention", words: redactRequest.markdown(answer) } as const;
  const asked = { id, familiar, repository, origin, task, ...requesterOf(principal) };
  const revision = wait === "go" ? await asRevision(asked, store) : undefined;
  const request = wait === "answer" && !isActive(asking) ? answering(asking, asked) : revision;
  if (!request) return { isDone: false, message: `Run ${asking.id} has no open question or plan.` };
  const admission = await store.queues.withFollowUp(request, () => store.inboxes.submit(request));
  if (admission === "full")
    return { isDone: false, message: "Too many requests are waiting on that thread." };
  return { isDone: true, message: `It goes on as run ${id}.`, run: id };
}

function requesterOf({ by, access, moment }: Principal) {
  return { actor: by.name, actorKind: by.kind, access, moment };
}
