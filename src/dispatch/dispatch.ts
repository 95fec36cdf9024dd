import type { Deps } from "../deps.ts";
import { familiarOfBranch } from "../git/branch-names.ts";
import { latestCheckMarkers } from "../github/check-runs.ts";
import { mayBeReadTooEarly } from "../github/lag.ts";
import { lookUpAccess } from "../github/trust.ts";
import { KeyedMutex } from "../host/concurrency.ts";
import { inTrace } from "../host/tracing.ts";
import { isServed } from "../policy/layers.ts";
import { refusalOf } from "../policy/policies.ts";
import { classify, RetryLater } from "../run/errors.ts";
import { fromThread, threadOf } from "../run/origin.ts";
import { commentsOf } from "../run/task.ts";
import { threadKey, threadName } from "../run/thread.ts";
import type { CheckTrigger, ThreadEvent, ThreadTrigger, Trigger } from "../run/trigger.ts";
import type { Consumer, Tries } from "../store/queues.ts";
import { scheduleReview, startCheck, startCheckFix, startReview } from "./automatic.ts";
import { allowBotsAgain, handOverByBot } from "./bots.ts";
import { executeCommand, stopOrAnswer } from "./commands.ts";
import { followInstallation } from "./installations.ts";
import { cancellationsOf, type Intent } from "./intents.ts";
import { namesAnyone, readMentions, runVerbCalled } from "./mentions.ts";
import { peopleIn } from "./people.ts";
import { openPlan } from "./plans.ts";
import { checkPolicyChange } from "./policy-check.ts";
import { answerIn, openQuestion } from "./questions.ts";
import { mayConcernFamiliar, readTrigger } from "./reading.ts";
import { policyOrRefusal, type Requester, refuse } from "./replies.ts";
import { submit } from "./requests.ts";

/** Each job is a batch of triggers. With the publications, they stay under the 100 requests at once that GitHub allows. */
const CONCURRENCY = 7;

/** `refusalFor` gives the reason, if there is one, why the policy does not let them ask anything of a familiar. */
type Authorized = Requester & { refusalFor(familiarName: string): string | undefined };

/** Consumes the queue of triggers: ignores each one, refuses it, executes its command, or puts its request in an inbox. */
export function createDispatcher(deps: Deps): Consumer<Trigger> {
  const { config, store, log, timings, tracer } = deps;
  const mutex = new KeyedMutex<string>();

  // A thread's requests reach its inbox in order, however long GitHub takes to answer about each.
  const inOrder = (trigger: ThreadTrigger) =>
    mutex.run(threadKey(trigger.thread), async () => {
      await using _lease = await store.lease(`thread:${threadKey(trigger.thread)}`);
      await onThread(trigger, deps);
    });

  const dispatch = async (trigger: Trigger, { unexpectedErrors }: Tries) => {
    try {
      if ("installationId" in trigger) return await followInstallation(trigger, deps);
      const { owner } = "thread" in trigger ? trigger.thread.repo : trigger.repo;
      if (!isServed(config, owner))
        return log.info(logFieldsOf(trigger), "Refused an account that is not under installations");
      await ("thread" in trigger ? inOrder(trigger) : onCheck(trigger, deps));
    } catch (err) {
      if ("moment" in trigger && mayBeReadTooEarly(err, trigger.moment, timings.githubLagMs))
        throw new RetryLater(4 * timings.backoffMs);
      if (classify(err, unexpectedErrors) !== "fail") throw err;
      log.error({ ...logFieldsOf(trigger), err }, "Dropped a delivery that cannot be handled");
    }
  };

  return {
    concurrency: CONCURRENCY,
    handle: (trigger, tries) =>
      inTrace(tracer, "dispatch", { parent: trigger.trace }, () => dispatch(trigger, tries)),
  };
}

async function onThread(trigger: ThreadTrigger, deps: Deps): Promise<void> {
  const { config, store } = deps;
  const { delivery, actor, thread, event } = trigger;
  if (event.kind === "review due") return startReview(trigger, event.commit, deps);
  if (event.kind === "new head") {
    if (event.isReopened)
      await store.pullRequests.reopen(thread.repo, thread.number, trigger.moment.happenedAt);
    if (event.mayReview) await scheduleReview(trigger, event.commit, deps);
    else if (trigger.isBot) await store.botPushes.set(threadKey(thread), event.commit);
    await startCheck(trigger, event.commit, deps);
    return checkPolicyChange(thread, event.commit, deps);
  }
  if (await store.deliveries.get(delivery)) return;

  const cancellations = cancellationsOf(trigger, config.familiars);
  for (const cancellation of cancellations) await store.inboxes.cancel(threadKey(thread), cancellation);

  if (event.kind === "closed") await onClosed(trigger, event, deps);
  if (event.kind === "deleted" || event.kind === "transferred") await discardHeld(trigger, deps);
  if (trigger.isBot) {
    await handOverByBot(trigger, deps);
    return cancellations.length > 0 ? store.deliveries.set(delivery, true) : undefined;
  }

  if (isFamiliarsLogin(actor, deps)) return;
  const wasHandled = (await onAddressed(trigger, deps)) || (await onUnaddressed(trigger, deps));
  if (wasHandled || cancellations.length > 0) await store.deliveries.set(delivery, true);
}

function isFamiliarsLogin(actor: string, { config }: Deps<"config">): boolean {
  return config.familiars.some(({ login }) => login?.toLowerCase() === actor.toLowerCase());
}

/** Work for an issue that is gone would refer to nothing. */
async function discardHeld({ thread, event }: ThreadTrigger, { store }: Deps<"store">): Promise<void> {
  for (const { id } of await store.inboxes.allRuns(threadKey(thread))) {
    const run =
      (await store.runs.apply(id, { type: "discarded", reason: `The issue was ${event.kind}.` })) ??
      (await store.runs.get(id));
    if (run) await store.inboxes.resume(run);
  }
}

/** Records what became of a familiar's pull request. A merge queue is a bot, and merges too. */
async function onClosed(
  { thread, moment, actor, isBot }: ThreadTrigger,
  { branch = "", isMerged }: Extract<ThreadEvent, { kind: "closed" }>,
  deps: Deps,
): Promise<void> {
  const { author, number, repo: repository } = thread;
  if (!author?.isBot || author.login !== (await deps.github.bot()).login) return;
  if (!isBot && !isFamiliarsLogin(actor, deps)) await allowBotsAgain(repository, deps);
  const familiar = familiarOfBranch(branch, deps.config.familiars)?.id;
  const state = isMerged ? "merged" : "closed";
  if (familiar)
    await deps.store.pullRequests.end(number, { state, at: moment.happenedAt, familiar, repository });
}

/** Handles a trigger that asks something of a familiar. Returns false if it does not. */
async function onAddressed(trigger: ThreadTrigger, deps: Deps): Promise<boolean> {
  const { familiars } = deps.config;
  if (!mayConcernFamiliar(trigger, familiars)) return false;
  // Access is checked before any text is parsed, so that a stranger's comment costs little.
  const requester = await authorize(trigger, deps);
  if (!requester) return true;

  const { partial, complete } = await readTrigger(trigger, deps);
  const [first] = partial;
  if (first) await executeIntents(first, complete, requester, deps);
  return first !== undefined;
}

/** A maintainer's words that name no familiar can still answer its question or revise its plan, and give failing checks new tries. */
async function onUnaddressed(trigger: ThreadTrigger, deps: Deps): Promise<boolean> {
  const { config, store, github } = deps;
  const { actor, thread, event } = trigger;
  if (event.kind !== "comment" && event.kind !== "review") return false;
  const [{ checkFixes }, question, plan] = await Promise.all([
    store.inboxes.get(threadKey(thread)),
    openQuestion(threadKey(thread), store),
    openPlan(fromThread(thread), store),
  ]);
  const asking = question ?? plan;
  if (checkFixes === 0 && !asking) return false;

  const access = await lookUpAccess(github.client(thread.repo), thread.repo, actor);
  if (access?.trust !== "maintainer") return false;
  await store.inboxes.allowCheckFixes(threadKey(thread));

  const familiar = config.familiars.find(({ id }) => id === asking?.familiar);
  const answer = asking && answerIn(event, asking);
  if (!familiar || !answer) return true;
  const words = commentsOf(answer.task)[0]?.body ?? answer.task.words;
  const people = await peopleIn([words], thread, config.familiars, github.client(thread.repo));
  const mentions = readMentions(words, config.familiars);
  // "OK" and "@cody looks good" can answer a question, but ask for no change to a plan.
  const isThanks = mentions.addresses.some((each) => each.familiar === familiar && each.isThanks);
  if ((isThanks || !namesAnyone(mentions, people)) && (question || !mentions.isPleasantry))
    await submit({ kind: "run", familiar, ...answer }, { ...trigger, access }, deps);
  return true;
}

async function onCheck(trigger: CheckTrigger, deps: Deps): Promise<void> {
  const { store, github } = deps;
  const { delivery, repo, event } = trigger;
  if (event.kind === "check failed") return startCheckFix(trigger, event, deps);
  if (await store.deliveries.get(delivery)) return;

  if (event.kind === "button") await pressButton(trigger, event, deps);
  else if (event.appId === (await github.bot()).appId)
    for (const marker of await latestCheckMarkers(github.client(repo), event.commit))
      await pressButton(trigger, { marker, verb: "retry" }, deps);
  await store.deliveries.set(delivery, true);
}

/** `marker` names one of a run's checks. */
async function pressButton(
  { delivery, actor, moment, repo }: CheckTrigger,
  button: { marker: string; verb: string },
  deps: Deps,
): Promise<void> {
  const run = await deps.store.runs.get(button.marker.replace(/:\w+$/, ""));
  const thread = run?.repository.id === repo.id && threadOf(run);
  const familiar = deps.config.familiars.find(({ id }) => id === run?.familiar);
  const verb = runVerbCalled(button.verb);
  if (!run || !thread || !familiar || !verb) return;

  const intent: Intent = {
    kind: "command",
    familiar,
    source: `button ${delivery}`,
    command: { verb, run: run.id },
  };
  const requester = await authorize({ actor, moment, thread }, deps);
  if (requester) await executeIntents(intent, async () => [intent], requester, deps);
}

/** Looks up who someone is. Returns nothing for an outsider whom the policy refuses, since they get no answer either. */
async function authorize(
  { actor, moment, thread }: Omit<Requester, "access">,
  deps: Deps,
): Promise<Authorized | undefined> {
  const access = await lookUpAccess(deps.github.client(thread.repo), thread.repo, actor);
  // A maintainer's run is checked against the policy when it starts, and their `cancel` must work even if that is unreadable.
  if (access?.trust === "maintainer") return { actor, moment, thread, access, refusalFor: () => undefined };

  if (access) {
    const effective = await policyOrRefusal(thread.repo, deps);
    const refusalFor = (name: string) =>
      typeof effective === "string" ? effective : refusalOf(effective, access, name);
    if (access.trust !== "external" || !refusalFor("")) return { actor, moment, thread, access, refusalFor };
  }
  deps.log.info({ actor, thread: threadName(thread), trust: "external" }, "Refused a request");
  return undefined;
}

/** Does all that someone asks, unless the policy refuses them. The refusal answers the `first` intent. */
async function executeIntents(
  first: Intent,
  all: () => Promise<Intent[]>,
  requester: Authorized,
  deps: Deps,
): Promise<void> {
  const { actor, thread, access } = requester;
  const refusal = requester.refusalFor(first.familiar.displayName);
  if (refusal) {
    deps.log.info({ actor, thread: threadName(thread), trust: access.trust }, "Refused a request");
    // They are told once on each thread, however many deliveries their request makes.
    return refuse({ ...first, source: `refusal of ${actor}` }, requester, refusal, deps);
  }

  if (access.trust === "maintainer")
    await Promise.all([
      deps.store.inboxes.allowCheckFixes(threadKey(thread)),
      allowBotsAgain(thread.repo, deps),
    ]);
  for (const intent of await all()) {
    if (intent.kind === "run") await (intent.isStop ? stopOrAnswer : submit)(intent, requester, deps);
    else if (intent.kind === "hint") await refuse(intent, requester, intent.text, deps);
    else await executeCommand(intent, requester, deps);
  }
}

function logFieldsOf({ delivery, actor, ...trigger }: Trigger) {
  return { delivery, actor, thread: "thread" in trigger ? threadName(trigger.thread) : undefined };
}
