import { type Agent, cancelOn, RUN_ACTIONS } from "../actions/run-actions.ts";
import { DEFAULT_POLICY } from "../config/policy-rules.ts";
import { NO_TERMS } from "../memory/shelf.ts";
import { type Run, statusOf } from "../store/run.ts";
import { describeCommands, describeRuns } from "./command-text.ts";
import { answer, type Heard, type Needs, policyOr, refuse } from "./hearing.ts";
import { type Intent, idOf } from "./intents.ts";
import { obeyMemoryCommand } from "./memory-commands.ts";
import type { MemoryCommand } from "./memory-grammar.ts";
import { isRunCommand, type RunCommand } from "./mentions.ts";
import { openQuestion } from "./questions.ts";

type Order = Extract<Intent, { kind: "command" }>;

const WITHOUT_POLICY = { ...DEFAULT_POLICY, ...NO_TERMS };

export function obey(order: Order, heard: Heard, needs: Needs): Promise<void> {
  const { command } = order;
  return isRunCommand(command)
    ? onRuns(command, order, heard, needs)
    : onMemory(command, order, heard, needs);
}

async function onRuns(
  { verb, run: named }: RunCommand,
  order: Order,
  heard: Heard,
  needs: Needs,
): Promise<void> {
  const { store } = needs;
  const { familiar } = order;
  const { thread, actor, access, moment } = heard;
  const agent: Agent = { by: { kind: "person", name: actor }, access, moment, source: idOf(order, thread) };
  const decline = (reason: string) => refuse(order, heard, reason, needs);
  const tell = async (text: string) =>
    access.trust === "external" ? undefined : answer(order, heard, () => text, needs);

  if (verb === "help") return tell(describeCommands(familiar));
  if (verb === "cancel" && !named) {
    const isAsking = async () => (await openQuestion(thread, store, familiar.id)) !== undefined;
    const wasAsking = await isAsking();
    if ((await cancelOn(thread, { familiar: familiar.id }, agent, store)) > 0) return;
    if (wasAsking && !(await isAsking()))
      return tell(`${familiar.displayName} no longer waits for an answer.`);
    return decline(
      `${familiar.displayName} has nothing ${access.trust === "maintainer" ? "" : "of yours "}to cancel here.`,
    );
  }

  const { history, requests } = await store.threads.inboxOf(thread);
  const all = await store.runs.getAll([...new Set([...history, ...requests.map(({ id }) => id)])]);
  const runs = all.filter((run) => run.familiar === familiar.id);
  if (verb === "status") return tell(describeRuns(familiar, runs));

  const isReleasable = (run: Run) =>
    statusOf(run) === "held" || (run.releasedBy && run.moment.receivedAt === moment.receivedAt);
  const unnamed = verb === "release" ? runs.filter(isReleasable) : runs.slice(-1);
  const [run, ...others] = named ? runs.filter(({ id }) => id.startsWith(named)) : unnamed;
  if (!run)
    return decline(
      `${familiar.displayName} has ${named ? `no run \`${named}\`` : `nothing to ${verb}`} here.`,
    );
  if (others.length > 0)
    return decline(
      `say which: ${[run, ...others].map(({ id }) => `\`@${familiar.id} ${verb} ${id}\``).join(" or ")}.`,
    );

  const { isDone, message } = await RUN_ACTIONS[verb](run, agent, store);
  if (!isDone) return decline(message.replace(/^./, (first) => first.toLowerCase()));
  // Its status comment may be far up the thread.
  if (verb === "release") return tell(message);
}

async function onMemory(command: MemoryCommand, order: Order, heard: Heard, needs: Needs): Promise<void> {
  const { thread, actor, access } = heard;
  if (access.trust !== "maintainer" && (command.verb !== "memory" || access.trust === "external"))
    return refuse(order, heard, "only people with write access can change memory.", needs);

  const read = await policyOr(thread.repo, needs);
  // Taking memory away must not wait for a broken file to be mended.
  const takesAway = command.verb === "forget" || command.verb === "reject";
  if (typeof read === "string" && !takesAway) return refuse(order, heard, read, needs);
  const inForce =
    typeof read === "string"
      ? { policy: WITHOUT_POLICY, space: await needs.store.memories.spaceOf(thread.repo) }
      : read;
  const id = idOf(order, thread);
  await answer(
    order,
    heard,
    () => obeyMemoryCommand({ ...inForce, id, command, familiar: order.familiar.id, actor, thread }, needs),
    needs,
  );
}
