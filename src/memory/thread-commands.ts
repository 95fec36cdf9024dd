// Executes the memory commands that people post on an issue or pull request.

import { scopeOf } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Deps } from "../deps.ts";
import { defaultBranchTip } from "../github/repositories.ts";
import { isInstallationAdmin } from "../policy/policy-file.ts";
import { type Thread, threadName } from "../run/thread.ts";
import type { Memories } from "../store/memories.ts";
import type { Rank, RepoNamespace, Stamp } from "../store/memory-records.ts";
import { cut } from "../text/markdown.ts";
import type { MemoryCommand } from "./command-syntax.ts";
import { type EditResult, ENTRY_ID, MODERATION, propose, refuse } from "./edits.ts";
import { nameOfNote } from "./entry-text.ts";
import { namespacesByScope } from "./grants.ts";
import { fullKey } from "./namespaces.ts";
import { editMemorySet, readMemorySet } from "./storage.ts";
import { describeEdit, listForThread, MEMORY_IS_OFF } from "./wording.ts";

/** A command whose author is already authorized. `id` stays the same when GitHub redelivers it. */
export type ThreadCommand = {
  id: string;
  command: MemoryCommand;
  familiar: string;
  actor: string;
  thread: Thread;
  policy: Policy;
  namespace: RepoNamespace;
};

/** "forget it" is a figure of speech, and must not deny a key named `it`. */
const PRONOUN = /^(it|this|that|them|these|those|all|everything)$/i;
const MAX_TARGET_LENGTH = 400;

/** Executes a command and returns the reply. The reply is stored, so a redelivered command changes nothing twice. */
export async function executeMemoryCommand(
  request: ThreadCommand,
  deps: Deps<"store" | "github" | "redact">,
): Promise<string> {
  const { id, command, familiar, policy, namespace } = request;
  const { memories, answers } = deps.store;
  if (command.verb === "memory") {
    const listing = listForThread(await readMemorySet(memories, namespace, policy), familiar);
    return deps.redact(policy["memory.enabled"] ? listing : `${MEMORY_IS_OFF}\n\n${listing}`);
  }

  const reply =
    (await answers.get(id)) ?? (await applyCommand(command, request, deps)).map(describeEdit).join("\n\n");
  await answers.set(id, reply);
  return reply;
}

async function applyCommand(
  command: Exclude<MemoryCommand, { verb: "memory" }>,
  request: ThreadCommand,
  { store: { memories }, github, redact }: Deps<"store" | "github" | "redact">,
): Promise<EditResult[]> {
  const { actor, thread, familiar, policy, namespace } = request;
  const stamp: Stamp = {
    by: { kind: "person", name: actor },
    at: new Date().toISOString(),
    thread: threadName(thread),
  };

  // Commands that remove memory work even while memory is off.
  const addsMemory = command.verb === "remember" || command.verb === "approve";
  if (addsMemory && !policy["memory.enabled"]) return [refuse(MEMORY_IS_OFF)];

  if (command.verb === "remember") {
    if (!policy["memory.write_scopes"].includes("repo"))
      return [refuse("`memory.write_scopes` in the policy does not have `repo`.")];
    const key = fullKey(namespace, nameOfNote(command.text));
    const proposal = { key, text: command.text, stamp, approval: stamp };
    return [await editMemorySet(memories, namespace, policy, (memory) => propose(memory, proposal, redact))];
  }

  if (command.targets.every((target) => PRONOUN.test(target))) {
    return [refuse(`Name the key or id to ${command.verb}. \`@${familiar} memory\` lists them.`)];
  }
  const rank = (await isInstallationAdmin(github, thread.repo, actor)) ? "admin" : "maintainer";
  const tip = command.verb === "confirm" ? await defaultBranchTip(github, thread.repo) : undefined;
  const results: EditResult[] = [];
  for (const idOrKey of command.targets) {
    const location = await locateTarget(cut(redact(idOrKey), MAX_TARGET_LENGTH), request, rank, memories);
    const moderate = MODERATION[command.verb];
    results.push(
      "reason" in location
        ? location
        : await editMemorySet(memories, location.namespace, policy, (memory) =>
            moderate(memory, location.target, { stamp, rank, tip }),
          ),
    );
  }
  return results;
}

/**
 * Finds the namespace of an id or a key, or refuses if this thread may not change it. A key with no scope, such as
 * `style/tabs`, belongs to the repository.
 */
async function locateTarget(
  idOrKey: string,
  { namespace, familiar, thread, policy }: ThreadCommand,
  rank: Rank,
  memories: Memories,
) {
  const shared = namespacesByScope(namespace, familiar).tenant_shared;
  const isId = ENTRY_ID.test(idOrKey);
  const isShared = isId && (await readMemorySet(memories, shared, policy)).find(idOrKey).length > 0;
  const scope = isShared ? "tenant_shared" : scopeOf(idOrKey);

  if (scope === undefined || scope === "repo")
    return { namespace, target: isId ? idOrKey : fullKey(namespace, idOrKey) };
  const mayWrite = thread.repo.isPrivate && policy["memory.write_scopes"].includes(scope);
  if (mayWrite && rank !== "admin")
    return refuse("Only an admin of the installation can change its shared memory.");
  if (mayWrite) return { namespace: shared, target: idOrKey };
  return refuse(
    `\`${scope}\` memory cannot be changed from this repository. The operator can use \`familiard memory\`.`,
  );
}
