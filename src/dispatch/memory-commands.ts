import type { Policy } from "../config/policy-rules.ts";
import { editShelf, viewShelf } from "../memory/editing.ts";
import { spacesAround } from "../memory/grants.ts";
import { scopeOf } from "../memory/keys.ts";
import { listForThread } from "../memory/listing.ts";
import { rootsOf, underPresentName } from "../memory/spaces.ts";
import { digestOf } from "../memory/text.ts";
import { DECISIONS, ID, propose, refuse, type Verdict } from "../memory/verdicts.ts";
import { describeVerdict } from "../memory/wording.ts";
import type { Memories } from "../store/memories.ts";
import type { RepoSpace, Stamp } from "../store/memory-records.ts";
import type { Store } from "../store/store.ts";
import { type Thread, threadName } from "../store/trigger.ts";
import { cut } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import type { MemoryCommand } from "./memory-grammar.ts";

/** A command from someone who may give it. `id` is the same whenever it is delivered. */
export type Order = {
  id: string;
  command: MemoryCommand;
  familiar: string;
  actor: string;
  thread: Thread;
  policy: Policy;
  space: RepoSpace;
};

type Needs = { store: Pick<Store, "memories" | "answers">; redact: Redact };

const OFF = "Memory is off here. The operator, or an admin of the installation, can set `memory.enabled`.";
const NOT_A_KEY = /^(it|this|that|them|these|those|all|everything)$/i;
const TARGET_LENGTH = 400;

/** Carries out a command from a thread, and returns the answer. A change is made once, however often that is asked for. */
export async function obeyMemoryCommand(order: Order, needs: Needs): Promise<string> {
  const { id, command, familiar, policy, space } = order;
  const { memories, answers } = needs.store;
  if (command.verb === "memory") {
    const listing = listForThread(await viewShelf(memories, space, policy), familiar);
    return needs.redact(policy["memory.enabled"] ? listing : `${OFF}\n\n${listing}`);
  }

  const said =
    (await answers.get(id)) ?? (await change(command, order, needs)).map(describeVerdict).join("\n\n");
  await answers.set(id, said);
  return said;
}

async function change(
  command: Exclude<MemoryCommand, { verb: "memory" }>,
  order: Order,
  { store: { memories }, redact }: Needs,
): Promise<Verdict[]> {
  const { actor, thread, familiar, policy, space } = order;
  const stamp: Stamp = {
    by: { kind: "person", name: actor },
    at: new Date().toISOString(),
    thread: threadName(thread),
  };

  // What takes memory away works even when it is off.
  const adds = command.verb === "remember" || command.verb === "approve";
  if (adds && !policy["memory.enabled"]) return [refuse(OFF)];

  if (command.verb === "remember") {
    if (!policy["memory.write_scopes"].includes("repo"))
      return [refuse("`memory.write_scopes` in the policy does not have `repo`.")];
    // Keys outlive their text in the audit log, so this one says nothing of it.
    const key = `${rootsOf(space)[0]}notes/${digestOf(command.text).slice(0, 8)}`;
    const proposal = { key, text: command.text, stamp, approval: stamp };
    return [await editShelf(memories, space, policy, (shelf) => propose(shelf, proposal, redact))];
  }

  if (command.targets.every((target) => NOT_A_KEY.test(target))) {
    return [refuse(`Name the key or id to ${command.verb}. \`@${familiar} memory\` lists them.`)];
  }
  const verdicts: Verdict[] = [];
  for (const typed of command.targets) {
    const place = await locate(cut(redact(typed), TARGET_LENGTH), order, memories);
    const decide = DECISIONS[command.verb];
    verdicts.push(
      "reason" in place
        ? place
        : await editShelf(memories, place.space, policy, (shelf) => decide(shelf, place.target, stamp)),
    );
  }
  return verdicts;
}

/** The space that an id or a key is in, if a thread may change it. A short key is the repository's. */
async function locate(typed: string, { space, familiar, thread, policy }: Order, memories: Memories) {
  const shared = spacesAround(space, familiar).tenant_shared;
  const isId = ID.test(typed);
  const isShared = isId && (await viewShelf(memories, shared, policy)).find(typed).length > 0;
  const scope = isShared ? "tenant_shared" : scopeOf(typed);

  if (scope === undefined) return { space, target: isId ? typed : rootsOf(space)[0] + typed };
  if (scope === "repo") return { space, target: underPresentName(space, typed) };
  const mayWrite = thread.repo.isPrivate && policy["memory.write_scopes"].includes(scope);
  if (mayWrite) return { space: shared, target: typed };
  return refuse(
    `\`${scope}\` memory cannot be changed from this repository. The operator can use \`familiard memory\`.`,
  );
}
