import { scopeOf } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { type Thread, threadName } from "../run/trigger.ts";
import type { Memories } from "../store/memories.ts";
import type { RepoNamespace, Stamp } from "../store/memory-records.ts";
import { cut } from "../text/markdown.ts";
import type { MemoryCommand } from "./command-syntax.ts";
import { editMemorySet, readMemorySet } from "./editing.ts";
import { namespacesAround } from "./grants.ts";
import { listForThread } from "./listing.ts";
import { rootsOf, underPresentName } from "./namespaces.ts";
import { digestOf } from "./text.ts";
import { DECISIONS, type EditResult, ID, propose, refuse } from "./verdicts.ts";
import { describeEdit } from "./wording.ts";

/** A command from someone who may give it. `id` is the same whenever it is delivered. */
export type ThreadCommand = {
  id: string;
  command: MemoryCommand;
  familiar: string;
  actor: string;
  thread: Thread;
  policy: Policy;
  namespace: RepoNamespace;
};

const OFF = "Memory is off here. The operator, or an admin of the installation, can set `memory.enabled`.";
const NOT_A_KEY = /^(it|this|that|them|these|those|all|everything)$/i;
const TARGET_LENGTH = 400;

/** Carries out a command from a thread, and returns the answer. A change is made once, however often that is asked for. */
export async function executeMemoryCommand(
  request: ThreadCommand,
  deps: Deps<"store" | "redact">,
): Promise<string> {
  const { id, command, familiar, policy, namespace } = request;
  const { memories, answers } = deps.store;
  if (command.verb === "memory") {
    const listing = listForThread(await readMemorySet(memories, namespace, policy), familiar);
    return deps.redact(policy["memory.enabled"] ? listing : `${OFF}\n\n${listing}`);
  }

  const said =
    (await answers.get(id)) ?? (await change(command, request, deps)).map(describeEdit).join("\n\n");
  await answers.set(id, said);
  return said;
}

async function change(
  command: Exclude<MemoryCommand, { verb: "memory" }>,
  request: ThreadCommand,
  { store: { memories }, redact }: Deps<"store" | "redact">,
): Promise<EditResult[]> {
  const { actor, thread, familiar, policy, namespace } = request;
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
    const key = `${rootsOf(namespace)[0]}notes/${digestOf(command.text).slice(0, 8)}`;
    const proposal = { key, text: command.text, stamp, approval: stamp };
    return [await editMemorySet(memories, namespace, policy, (memory) => propose(memory, proposal, redact))];
  }

  if (command.targets.every((target) => NOT_A_KEY.test(target))) {
    return [refuse(`Name the key or id to ${command.verb}. \`@${familiar} memory\` lists them.`)];
  }
  const verdicts: EditResult[] = [];
  for (const typed of command.targets) {
    const place = await locate(cut(redact(typed), TARGET_LENGTH), request, memories);
    const decide = DECISIONS[command.verb];
    verdicts.push(
      "reason" in place
        ? place
        : await editMemorySet(memories, place.namespace, policy, (memory) =>
            decide(memory, place.target, stamp),
          ),
    );
  }
  return verdicts;
}

/** The namespace that an id or a key is in, if a thread may change it. A short key is the repository's. */
async function locate(
  typed: string,
  { namespace, familiar, thread, policy }: ThreadCommand,
  memories: Memories,
) {
  const shared = namespacesAround(namespace, familiar).tenant_shared;
  const isId = ID.test(typed);
  const isShared = isId && (await readMemorySet(memories, shared, policy)).find(typed).length > 0;
  const scope = isShared ? "tenant_shared" : scopeOf(typed);

  if (scope === undefined) return { namespace, target: isId ? typed : rootsOf(namespace)[0] + typed };
  if (scope === "repo") return { namespace, target: underPresentName(namespace, typed) };
  const mayWrite = thread.repo.isPrivate && policy["memory.write_scopes"].includes(scope);
  if (mayWrite) return { namespace: shared, target: typed };
  return refuse(
    `\`${scope}\` memory cannot be changed from this repository. The operator can use \`familiard memory\`.`,
  );
}
