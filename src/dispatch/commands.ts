import { DEFAULT_POLICY } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import type { MemoryCommand } from "../memory/command-syntax.ts";
import { NO_SETTINGS } from "../memory/memory-set.ts";
import { executeMemoryCommand } from "../memory/thread-commands.ts";
import { predatesHold, wasReleasedAt } from "../run/lifecycle.ts";
import { fromThread } from "../run/origin.ts";
import { isSettled, type Run } from "../run/run.ts";
import { threadKey } from "../run/thread.ts";
import { describeCommands, describeRuns } from "./command-text.ts";
import { type Intent, idOf } from "./intents.ts";
import { isRunCommand, type RunCommand } from "./mentions.ts";
import { openPlan, taskOfPlan } from "./plans.ts";
import { openQuestion } from "./questions.ts";
import { answer, policyOrRefusal, type Requester, refuse } from "./replies.ts";
import { submit } from "./requests.ts";
import { auditCancellation, cancelRuns, type Principal, RUN_ACTIONS, TOO_LATE } from "./run-actions.ts";

type CommandIntent = Extract<Intent, { kind: "command" }>;
type RunIntent = Extract<Intent, { kind: "run" }>;

const WITHOUT_POLICY = { ...DEFAULT_POLICY, ...NO_SETTINGS };

export function executeCommand(intent: CommandIntent, requester: Requester, deps: Deps): Promise<void> {
  const { command } = intent;
  if (command.verb === "go") return carryOutPlan(intent, requester, deps);
  if (command.verb === "verify") return askForCheck(intent, requester, deps);
  return isRunCommand(command)
    ? executeRunCommand(command, intent, requester, deps)
    : authorizeMemoryCommand(command, intent, requester, deps);
}

/**
 * A stop in other words than the command's. It ends only what is under way. While a question is open, the same words may be its answer, as
 * in "it should abort".
 */
export async function stopOrAnswer(intent: RunIntent, requester: Requester, deps: Deps): Promise<void> {
  const { familiar, source, spot } = intent;
  const key = threadKey(requester.thread);
  const runs = (await deps.store.inboxes.allRuns(key)).filter((run) => run.familiar === familiar.id);
  // This delivery may have been handled before, up to a crash.
  const isRepeat = runs.some(({ id }) => id === idOf(intent, requester.thread));
  const isIdle = runs.every(isSettled);
  if (isRepeat || (isIdle && (await openQuestion(key, deps.store, familiar.id))))
    return submit(intent, requester, deps);
  if (isIdle && runs.some(({ state }) => state === "held"))
    return refuse(
      intent,
      requester,
      `nothing is running here. To discard the held change, comment \`@${familiar.id} cancel\`.`,
      deps,
    );
  return executeCommand(
    { kind: "command", familiar, source, spot, command: { verb: "cancel" } },
    requester,
    deps,
  );
}

function askForCheck(intent: CommandIntent, requester: Requester, deps: Deps): Promise<void> {
  const { familiar, source, spot } = intent;
  if (requester.thread.kind !== "pull_request")
    return refuse(intent, requester, "`verify` runs a pull request's tests, so ask for it on one.", deps);
  return submit(
    { kind: "run", familiar, source, spot, task: { kind: "verify", words: "" } },
    requester,
    deps,
  );
}

async function carryOutPlan(intent: CommandIntent, requester: Requester, deps: Deps): Promise<void> {
  const { familiar, source, spot } = intent;
  const { thread, access } = requester;
  const decline = (reason: string) => refuse(intent, requester, reason, deps);
  if (access.trust !== "maintainer")
    return decline("only people with write access can have a plan carried out.");
  // This delivery may have been handled before, up to a crash.
  if (await deps.store.runs.get(idOf(intent, thread))) return deps.store.inboxes.advance(threadKey(thread));

  const plan = await openPlan(fromThread(thread), deps.store, familiar.id);
  if (!plan)
    return decline(`${familiar.displayName} has no plan here. Ask for one with \`@${familiar.id} plan\`.`);
  const task = await taskOfPlan(plan, requester, deps);
  if (typeof task === "string") return decline(task);
  await submit({ kind: "run", familiar, source, task, spot }, requester, deps, plan);
}

async function executeRunCommand(
  { verb, run: named }: RunCommand,
  intent: CommandIntent,
  requester: Requester,
  deps: Deps,
): Promise<void> {
  const { store } = deps;
  const { familiar } = intent;
  const { thread, actor, access, moment } = requester;
  const principal: Principal = {
    by: { kind: "person", name: actor },
    access,
    moment,
    source: idOf(intent, thread),
    // A button's delivery does not describe its thread.
    seen: intent.source.startsWith("button ") ? undefined : thread,
  };
  const decline = (reason: string) => refuse(intent, requester, reason, deps);
  const reply = async (text: string) =>
    access.trust === "external" ? undefined : answer(intent, requester, () => text, deps);

  if (verb === "help") return reply(describeCommands(familiar));
  // A question or a plan has ended as a run, but can still be cancelled.
  const findOpen = async () =>
    (await openQuestion(threadKey(thread), store, familiar.id)) ??
    (await openPlan(fromThread(thread), store, familiar.id));
  const open = verb === "cancel" ? await findOpen() : undefined;
  if (verb === "cancel" && (!named || open?.id.startsWith(named))) {
    const scope = named ? { run: open?.id } : { familiar: familiar.id };
    const result = await cancelRuns(fromThread(thread), scope, principal, store);
    if (result === "cancelled") return;
    if (result === "too late") return decline(TOO_LATE);
    if (open && open.id !== (await findOpen())?.id) {
      await auditCancellation(fromThread(thread), scope, principal.by, store);
      const what = open.state === "question" ? "no longer waits for an answer" : "has dropped its plan";
      return reply(`${familiar.displayName} ${what}.`);
    }
    // With nothing under way, `cancel` is about a held change.
    if (access.trust !== "maintainer")
      return decline(`${familiar.displayName} has nothing of yours to cancel here.`);
  }

  const all = await store.inboxes.allRuns(threadKey(thread));
  const runs = all.filter((run) => run.familiar === familiar.id);
  if (verb === "status") return reply(describeRuns(familiar, runs));

  const isReleasable = (run: Run) => run.state === "held" || wasReleasedAt(run, moment);
  const isDiscardable = (run: Run) => run.state === "held" && !predatesHold(run, moment);
  const byDefault =
    verb === "retry" ? runs.slice(-1) : runs.filter(verb === "release" ? isReleasable : isDiscardable);
  const [run, ...others] = named ? runs.filter(({ id }) => id.startsWith(named)) : byDefault;
  if (!run)
    return decline(
      `${familiar.displayName} has ${named ? `no run \`${named}\`` : `nothing to ${verb}`} here.`,
    );
  if (others.length > 0)
    return decline(
      `say which: ${[run, ...others].map(({ id }) => `\`@${familiar.id} ${verb} ${id}\``).join(" or ")}.`,
    );

  const { isDone, message } = await RUN_ACTIONS[verb](run, principal, deps);
  if (!isDone) return decline(message.replace(/^./, (first) => first.toLowerCase()));
  // Its status comment may be far up the thread.
  if (verb === "release" || (verb === "cancel" && run.state === "held")) return reply(message);
}

async function authorizeMemoryCommand(
  command: MemoryCommand,
  intent: CommandIntent,
  requester: Requester,
  deps: Deps,
): Promise<void> {
  const { thread, actor, access } = requester;
  if (access.trust !== "maintainer" && (command.verb !== "memory" || access.trust === "external"))
    return refuse(intent, requester, "only people with write access can change memory.", deps);

  const read = await policyOrRefusal(thread.repo, deps);
  // Taking memory away must not wait for a broken file to be fixed.
  const takesAway = command.verb === "forget" || command.verb === "reject";
  if (typeof read === "string" && !takesAway) return refuse(intent, requester, read, deps);
  const effective =
    typeof read === "string"
      ? { policy: WITHOUT_POLICY, namespace: await deps.store.memories.namespaceOf(thread.repo) }
      : read;
  const id = idOf(intent, thread);
  await answer(
    intent,
    requester,
    () =>
      executeMemoryCommand({ ...effective, id, command, familiar: intent.familiar.id, actor, thread }, deps),
    deps,
  );
}
