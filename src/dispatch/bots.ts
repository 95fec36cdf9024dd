// What the bots in the policy's `allow_bots` may start. They give no commands, and all that they start has a bound.

import { botNameOf, type Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { lookUpAccess } from "../github/trust.ts";
import { type EffectivePolicy, refusalOf } from "../policy/policies.ts";
import { type Access, lowerAccess, SCHEDULED_ACCESS } from "../run/access.ts";
import { type Repo, type Thread, threadKey, threadName } from "../run/thread.ts";
import type { ThreadTrigger } from "../run/trigger.ts";
import { idOf } from "./intents.ts";
import { mayConcernFamiliar, readTrigger } from "./reading.ts";
import { policyOrRefusal } from "./replies.ts";
import { submit } from "./requests.ts";

/** A workflow may open an issue for each pull request of a familiar's. This ends such a loop, wherever it leads. */
const MAX_HANDOVERS = 20;
/** A bot may push in answer to each review. */
const MAX_REVIEWS = 5;

/** The App's own bot is never one of them. */
async function isListed(login: string, policy: Policy, { github }: Deps<"github">): Promise<boolean> {
  return policy.allow_bots.includes(botNameOf(login)) && login !== (await github.bot()).login;
}

/** The access with which a thread's author lets a run start by itself, if the policy allows them that. */
export async function accessOfAuthor(
  { author, repo }: Thread,
  effective: EffectivePolicy,
  deps: Deps<"github">,
): Promise<Access | undefined> {
  if (!author) return undefined;
  const listed =
    author.isBot && (await isListed(author.login, effective.policy, deps)) ? SCHEDULED_ACCESS : undefined;
  const access = author.isBot ? listed : await lookUpAccess(deps.github.client(repo), repo, author.login);
  return access && !refusalOf(effective, access, "") ? access : undefined;
}

/** Starts the runs for an issue that a bot has assigned, labelled, or opened with an order to fix it. */
export async function handOverByBot(trigger: ThreadTrigger, deps: Deps): Promise<void> {
  const { config, store, log } = deps;
  const { actor, moment, thread } = trigger;
  if (!mayConcernFamiliar(trigger, config.familiars)) return;
  const effective = await policyOrRefusal(thread.repo, deps);
  const refuse = (why: string) =>
    log.info({ actor, thread: threadName(thread) }, `Refused a bot's request: ${why}`);
  if (typeof effective === "string" || !(await isListed(actor, effective.policy, deps)))
    return refuse("it is not in allow_bots");
  // A workflow may label whatever anyone opens.
  const ofAuthor = await accessOfAuthor(thread, effective, deps);
  if (!ofAuthor) return refuse("the issue's author may not start a run");

  const access = lowerAccess({ actor: thread.author?.login ?? actor, access: ofAuthor }, SCHEDULED_ACCESS);
  for (const intent of await (await readTrigger(trigger, deps)).complete()) {
    if (intent.kind !== "run" || !intent.handover) continue;
    const id = idOf(intent, thread);
    const ids = await store.botHandovers.update(String(thread.repo.id), (earlier = []) =>
      [...new Set([...earlier, id])].slice(0, MAX_HANDOVERS),
    );
    if (!ids?.includes(id))
      return refuse(
        `bots have handed over ${MAX_HANDOVERS} issues since a person last dealt with a familiar here`,
      );
    await submit(intent, { actor, actorKind: "system", access, moment, thread }, deps);
    // GitHub can report one handover in several ways, and only one of them becomes a run.
    if (!(await store.runs.get(id)))
      await store.botHandovers.update(String(thread.repo.id), (earlier = []) =>
        earlier.filter((other) => other !== id),
      );
  }
}

/** A person is looking after the repository's familiars, so bots may go on. */
export function allowBotsAgain({ id }: Repo, { store }: Deps<"store">): Promise<void> {
  return store.botHandovers.remove(String(id));
}

/** Whether a bot's pull request has had all its reviews since a person last asked for something there. */
export async function hasHadAllReviews(thread: Thread, { store }: Deps<"store">): Promise<boolean> {
  const runs = (await store.inboxes.allRuns(threadKey(thread))).filter(({ task }) => task.kind !== "verify");
  return runs.length - 1 - runs.findLastIndex(({ actorKind }) => actorKind !== "system") >= MAX_REVIEWS;
}
