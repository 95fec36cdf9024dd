import { createHash } from "node:crypto";
import type { Config } from "../config/config.ts";
import type { GitHubApp } from "../github/app.ts";
import { comment } from "../github/comments.ts";
import { isTransient } from "../github/errors.ts";
import { lookUpTrust } from "../github/trust.ts";
import type { Log } from "../host/log.ts";
import { Turns } from "../host/turns.ts";
import { INBOX_LIMIT } from "../store/inbox.ts";
import type { Store } from "../store/store.ts";
import { type Trigger, threadKey } from "../store/trigger.ts";
import { type Redact, redactData } from "../text/redactor.ts";
import { type Intent, withdrawalsOf } from "./intents.ts";
import { readTrigger } from "./reading.ts";

type Needs = { config: Config; store: Store; github: GitHubApp; redact: Redact; log: Log };

/** Handles one trigger: ignores it, refuses it, answers its command, or puts its request in the thread's inbox. */
export function createDispatcher({ config, store, github, redact, log }: Needs) {
  const { familiars, policy } = config;
  // A thread's requests reach its inbox in order, however long GitHub takes to answer about each.
  const turns = new Turns<string>();

  return async (trigger: Trigger): Promise<void> => {
    try {
      await turns.take(threadKey(trigger.thread), () => dispatch(trigger));
    } catch (err) {
      if (isTransient(err)) throw err;
      log.error({ ...describe(trigger), err }, "Dropped a delivery that cannot be handled");
    }
  };

  async function dispatch(trigger: Trigger): Promise<void> {
    const { delivery, actor, thread } = trigger;
    if (await store.deliveries.get(delivery)) return;

    const withdrawals = withdrawalsOf(trigger, familiars);
    for (const withdrawal of withdrawals) await store.threads.withdraw(thread, withdrawal);

    const client = github.client(thread.repo);
    const { partial, complete } = await readTrigger(trigger, familiars, client);
    const isFamiliar = familiars.some(({ login }) => login?.toLowerCase() === actor.toLowerCase());
    if (partial.length > 0 && !isFamiliar) {
      const trust = await lookUpTrust(client, thread.repo, actor);
      if (trust === "maintainer") {
        for (const intent of await complete()) await carryOut(intent, trigger);
      } else {
        log.info({ ...describe(trigger), trust }, "Refused a request");
        // An outsider gets no answer, so that strangers cannot spend our allowance of writes.
        if (trust === "collaborator") await refuse(partial, trigger);
      }
    }
    if (partial.length + withdrawals.length > 0) await store.deliveries.set(delivery, true);
  }

  async function carryOut(intent: Intent, trigger: Trigger): Promise<void> {
    const { actor, moment, thread } = trigger;
    const { id: familiar, displayName } = intent.familiar;

    if (intent.kind === "cancel") {
      const stopped = await store.threads.withdraw(thread, {
        moment,
        familiar,
        reason: `${actor} cancelled it.`,
      });
      if (stopped === 0) await answer(intent, trigger, `${displayName} has nothing to cancel here.`);
      return;
    }
    if (!policy.enabled) {
      return answer(
        intent,
        trigger,
        `${displayName} is switched off: the operator has set \`policy.enabled\` to false.`,
      );
    }

    const { task, handover } = intent;
    const texts = redactData({ thread, task }, redact);
    const request = { id: idOf(intent, trigger), familiar, actor, moment, handover, ...texts };
    if ((await store.threads.submit(request)) === "full") {
      return answer(
        intent,
        trigger,
        `${displayName} cannot take this now: ${INBOX_LIMIT} requests are already waiting here.`,
      );
    }
    log.info({ ...describe(trigger), run: request.id, familiar, task: task.kind }, "Accepted a request");
  }

  async function refuse([intent]: Intent[], trigger: Trigger): Promise<void> {
    if (!intent) return;
    // Told once on each thread, however many deliveries their gesture makes.
    await answer(
      { ...intent, source: `refusal of ${trigger.actor}` },
      trigger,
      `@${trigger.actor}, ${intent.familiar.displayName} takes requests only from people with write access to this repository. Ask a maintainer to make this one.`,
    );
  }

  async function answer(intent: Intent, trigger: Trigger, body: string): Promise<void> {
    const { repo, number } = trigger.thread;
    const marker = `${idOf(intent, trigger)}:answer`;
    await store.writes.once(marker, comment(github.client(repo), { marker, number, body }));
  }
}

function idOf({ familiar, source }: Intent, { thread }: Trigger): string {
  return createHash("sha256")
    .update(`${threadKey(thread)} ${familiar.id} ${source}`)
    .digest("hex")
    .slice(0, 16);
}

function describe({ delivery, actor, thread: { repo, number } }: Trigger) {
  return { delivery, actor, thread: `${repo.owner}/${repo.name}#${number}` };
}
