import type { Deps } from "../deps.ts";
import { lookUpAccess } from "../github/trust.ts";
import { KeyedMutex } from "../host/concurrency.ts";
import { isServed } from "../policy/layers.ts";
import { refusalOf } from "../policy/policies.ts";
import { classify } from "../run/errors.ts";
import {
  type CheckTrigger,
  type ThreadTrigger,
  type Trigger,
  threadKey,
  threadName,
} from "../run/trigger.ts";
import type { Tries } from "../store/queues.ts";
import { scheduleReview, startCheckFix, startReview } from "./automatic.ts";
import { executeCommand } from "./commands.ts";
import { followInstallation } from "./installations.ts";
import { cancellationsOf, type Intent } from "./intents.ts";
import { runVerbCalled } from "./mentions.ts";
import { checkPolicyChange } from "./policy-check.ts";
import { answerIn, openQuestion } from "./questions.ts";
import { readTrigger } from "./reading.ts";
import { policyOrRefusal, type Requester, refuse } from "./replies.ts";
import { submit } from "./requests.ts";

/** Handles one trigger: ignores it, refuses it, answers its command, or puts its request in the thread's inbox. */
export function createDispatcher(deps: Deps) {
  const { config, store, log } = deps;
  const mutex = new KeyedMutex<string>();

  // A thread's requests reach its inbox in order, however long GitHub takes to answer about each.
  const inTurn = (trigger: ThreadTrigger) =>
    mutex.run(threadKey(trigger.thread), async () => {
      await using _lease = await store.lease(`thread:${threadKey(trigger.thread)}`);
      await onThread(trigger, deps);
    });

  return async (trigger: Trigger, { unexpectedErrors }: Tries): Promise<void> => {
    try {
      if ("installationId" in trigger) return await followInstallation(trigger, deps);
      const { owner } = "thread" in trigger ? trigger.thread.repo : trigger.repo;
      if (!isServed(config, owner))
        return log.info(describe(trigger), "Refused an account that is not under installations");
      await ("thread" in trigger ? inTurn(trigger) : onCheck(trigger, deps));
    } catch (err) {
      if (classify(err, unexpectedErrors) !== "fail") throw err;
      log.error({ ...describe(trigger), err }, "Dropped a delivery that cannot be handled");
    }
  };
}

async function onThread(trigger: ThreadTrigger, deps: Deps): Promise<void> {
  const {
    config: { familiars },
    store,
    github,
  } = deps;
  const { delivery, actor, thread, event } = trigger;
  if (event.kind === "review due") return startReview(trigger, event.commit, deps);
  if (event.kind === "new head") {
    if (event.mayReview) await scheduleReview(trigger, event.commit, deps);
    return checkPolicyChange(thread, event.commit, deps);
  }
  if (await store.deliveries.get(delivery)) return;

  const cancellations = cancellationsOf(trigger, familiars);
  for (const cancellation of cancellations) await store.threads.cancel(thread, cancellation);

  const isFamiliar = familiars.some(({ login }) => login?.toLowerCase() === actor.toLowerCase());
  if (isFamiliar) return;
  const {
    partial: [first],
    complete,
  } = await readTrigger(trigger, familiars, github.client(thread.repo));
  const didMatter = first
    ? await authorize(first, complete, trigger, deps)
    : await onUnaddressedComment(trigger, deps);
  if (didMatter || cancellations.length > 0) await store.deliveries.set(delivery, true);
}

async function onCheck(trigger: CheckTrigger, deps: Deps): Promise<void> {
  const { delivery, actor, moment, repo, event } = trigger;
  if (event.kind === "check failed") return startCheckFix(trigger, event, deps);

  const run = await deps.store.runs.get(event.marker.replace(/:\w+$/, ""));
  const familiar = deps.config.familiars.find(({ id }) => id === run?.familiar);
  const verb = runVerbCalled(event.verb);
  if (
    !run ||
    !familiar ||
    !verb ||
    run.thread.repo.id !== repo.id ||
    (await deps.store.deliveries.get(delivery))
  )
    return;
  const intent: Intent = {
    kind: "command",
    familiar,
    source: `button ${delivery}`,
    command: { verb, run: run.id },
  };
  await authorize(intent, async () => [intent], { actor, moment, thread: run.thread }, deps);
  await deps.store.deliveries.set(delivery, true);
}

/** Carries out what someone asks, if they may. `first` is what to answer if they may not. */
async function authorize(
  first: Intent,
  all: () => Promise<Intent[]>,
  said: Omit<Requester, "access">,
  deps: Deps,
): Promise<true> {
  const { actor, thread } = said;
  const access = await lookUpAccess(deps.github.client(thread.repo), thread.repo, actor);
  // A maintainer's run meets the policy when it starts, and their `cancel` must work without one.
  const isAdmitted =
    access && (access.trust === "maintainer" || (await admit(first, { ...said, access }, deps)));
  if (!isAdmitted) {
    deps.log.info(
      { actor, thread: threadName(thread), trust: access?.trust ?? "external" },
      "Refused a request",
    );
    return true;
  }

  if (access.trust === "maintainer") await deps.store.threads.allowCheckFixes(thread);
  const requester = { ...said, access };
  for (const intent of await all())
    await (intent.kind === "run" ? submit(intent, requester, deps) : executeCommand(intent, requester, deps));
  return true;
}

async function admit(intent: Intent, requester: Requester, deps: Deps): Promise<boolean> {
  const effective = await policyOrRefusal(requester.thread.repo, deps);
  const refusal =
    typeof effective === "string"
      ? effective
      : refusalOf(effective, requester.access, intent.familiar.displayName);
  // Told once on each thread, however many deliveries their gesture makes.
  if (refusal) await refuse({ ...intent, source: `refusal of ${requester.actor}` }, requester, refusal, deps);
  return !refusal;
}

/** A maintainer's words that name no familiar can still answer its question, and give failing checks new tries. */
async function onUnaddressedComment(trigger: ThreadTrigger, deps: Deps): Promise<boolean> {
  const { config, store, github } = deps;
  const { actor, thread, event } = trigger;
  if (event.kind !== "comment" && event.kind !== "review") return false;
  const [{ checkFixes }, asking] = await Promise.all([
    store.threads.inboxOf(thread),
    openQuestion(thread, store),
  ]);
  if (checkFixes === 0 && !asking) return false;

  const access = await lookUpAccess(github.client(thread.repo), thread.repo, actor);
  if (access?.trust !== "maintainer") return false;
  await store.threads.allowCheckFixes(thread);

  const familiar = config.familiars.find(({ id }) => id === asking?.familiar);
  const answer = asking && answerIn(event, asking);
  if (familiar && answer) await submit({ kind: "run", familiar, ...answer }, { ...trigger, access }, deps);
  return true;
}

function describe({ delivery, actor, ...trigger }: Trigger) {
  return { delivery, actor, thread: "thread" in trigger ? threadName(trigger.thread) : undefined };
}
