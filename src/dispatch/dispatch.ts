import type { Config } from "../config/config.ts";
import { DEFAULT_POLICY } from "../config/policy-rules.ts";
import type { Mirrors } from "../git/mirrors.ts";
import type { GitHubApp } from "../github/app.ts";
import { isTransient } from "../github/errors.ts";
import { lookUpRepository } from "../github/repositories.ts";
import { lookUpAccess } from "../github/trust.ts";
import type { Log } from "../host/log.ts";
import { Turns } from "../host/turns.ts";
import { NO_TERMS } from "../memory/shelf.ts";
import { checkPolicyChange } from "../policy/change-check.ts";
import { isServed } from "../policy/layers.ts";
import { type InForce, type Policies, UnreadablePolicy } from "../policy/policies.ts";
import { refusalOf } from "../policy/refusals.ts";
import { INBOX_LIMIT } from "../store/inbox.ts";
import type { Access } from "../store/run.ts";
import type { Store } from "../store/store.ts";
import { type ThreadTrigger, type Trigger, threadKey, threadName } from "../store/trigger.ts";
import { codeBlock, cut } from "../text/markdown.ts";
import { type Redact, redactData } from "../text/redactor.ts";
import { answer } from "./answers.ts";
import { type Intent, idOf, withdrawalsOf } from "./intents.ts";
import { followInstallation } from "./lifecycle.ts";
import { obeyMemoryCommand } from "./memory-commands.ts";
import { readTrigger } from "./reading.ts";

type Needs = {
  config: Config;
  policies: Policies;
  store: Store;
  github: GitHubApp;
  mirrors: Mirrors;
  redact: Redact;
  log: Log;
};

/** A trigger, once GitHub has said who its actor is. */
type Heard = ThreadTrigger & { access: Access };

const ERROR_LENGTH = 2000;

const WITHOUT_POLICY = { ...DEFAULT_POLICY, ...NO_TERMS };

/** Handles one trigger: ignores it, refuses it, answers its command, or puts its request in the thread's inbox. */
export function createDispatcher(needs: Needs) {
  const { config, policies, store, github, redact, log } = needs;
  const { familiars } = config;
  // A thread's requests reach its inbox in order, however long GitHub takes to answer about each.
  const turns = new Turns<string>();

  return async (trigger: Trigger): Promise<void> => {
    try {
      if ("thread" in trigger) await turns.take(threadKey(trigger.thread), () => dispatch(trigger));
      else await followInstallation(trigger, needs);
    } catch (err) {
      if (isTransient(err)) throw err;
      log.error({ ...describe(trigger), err }, "Dropped a delivery that cannot be handled");
    }
  };

  async function dispatch(trigger: ThreadTrigger): Promise<void> {
    const { delivery, actor, thread, event } = trigger;
    if (!isServed(config, thread.repo.owner))
      return log.info(describe(trigger), "Refused an account that is not under installations");
    if (event.kind === "new head") return checkPolicyChange(thread, event.commit, needs);
    if (await store.deliveries.get(delivery)) return;

    const withdrawals = withdrawalsOf(trigger, familiars);
    for (const withdrawal of withdrawals) await store.threads.withdraw(thread, withdrawal);

    const client = github.client(thread.repo);
    const { partial, complete } = await readTrigger(trigger, familiars, client);
    const [first] = partial;
    const isFamiliar = familiars.some(({ login }) => login?.toLowerCase() === actor.toLowerCase());
    if (first && !isFamiliar) {
      const access = await lookUpAccess(client, thread.repo, actor);
      // A maintainer's run meets the policy when it starts, and their `cancel` must work without one.
      const isAdmitted =
        access && (access.trust === "maintainer" || (await admit(first, { ...trigger, access })));
      if (isAdmitted) for (const intent of await complete()) await carryOut(intent, { ...trigger, access });
      else log.info({ ...describe(trigger), trust: access?.trust ?? "external" }, "Refused a request");
    }
    if (partial.length + withdrawals.length > 0) await store.deliveries.set(delivery, true);
  }

  async function admit(intent: Intent, heard: Heard): Promise<boolean> {
    const inForce = await policyOr(heard);
    const refusal =
      typeof inForce === "string" ? inForce : refusalOf(inForce, heard.access, intent.familiar.displayName);
    // Told once on each thread, however many deliveries their gesture makes.
    if (refusal) await refuse({ ...intent, source: `refusal of ${heard.actor}` }, heard, refusal);
    return !refusal;
  }

  async function carryOut(intent: Intent, heard: Heard): Promise<void> {
    const { actor, access, moment, thread } = heard;
    const { id: familiar, displayName } = intent.familiar;
    const id = idOf(intent, thread);

    if (intent.kind === "run") {
      const { task, handover } = intent;
      const request = {
        id,
        familiar,
        actor,
        access,
        moment,
        handover,
        ...redactData({ thread, task }, redact),
      };
      if ((await store.threads.submit(request)) === "full") {
        return refuse(
          intent,
          heard,
          `${displayName} cannot take this now: ${INBOX_LIMIT} requests are already waiting here.`,
        );
      }
      return log.info({ ...describe(heard), run: id, familiar, task: task.kind }, "Accepted a request");
    }

    const { command } = intent;
    const isMaintainer = access.trust === "maintainer";
    if (command.verb === "cancel") {
      const withdrawal = {
        moment,
        familiar,
        actor: isMaintainer ? undefined : actor,
        reason: `${actor} cancelled it.`,
      };
      if ((await store.threads.withdraw(thread, withdrawal)) > 0) return;
      return refuse(
        intent,
        heard,
        `${displayName} has nothing ${isMaintainer ? "" : "of yours "}to cancel here.`,
      );
    }

    if (!isMaintainer && (command.verb !== "memory" || access.trust === "external")) {
      return refuse(intent, heard, "only people with write access can change memory.");
    }
    const read = await policyOr(heard);
    // Taking memory away must not wait for a broken file to be mended.
    const takesAway = command.verb === "forget" || command.verb === "reject";
    if (typeof read === "string" && !takesAway) return refuse(intent, heard, read);
    const inForce =
      typeof read === "string"
        ? { policy: WITHOUT_POLICY, space: await store.memories.spaceOf(thread.repo) }
        : read;
    await answer(
      intent,
      thread,
      () => obeyMemoryCommand({ ...inForce, id, command, familiar, actor, thread }, needs),
      needs,
    );
  }

  /** An outsider gets no answer, so that strangers cannot spend our allowance of writes. */
  async function refuse(intent: Intent, { actor, access, thread }: Heard, reason: string): Promise<void> {
    if (access.trust !== "external") await answer(intent, thread, () => `@${actor}, ${reason}`, needs);
  }

  /** The policy in force, or else what to say about it. */
  async function policyOr({ thread }: Heard): Promise<InForce | string> {
    try {
      return await policies.of(await lookUpRepository(github, thread.repo));
    } catch (error) {
      if (!(error instanceof UnreadablePolicy) || isTransient(error)) throw error;
      return `the policy cannot be read, so nothing was done.\n\n${codeBlock(cut(redact(error.message), ERROR_LENGTH))}`;
    }
  }
}

function describe({ delivery, actor, ...trigger }: Trigger) {
  return { delivery, actor, thread: "thread" in trigger ? threadName(trigger.thread) : undefined };
}
