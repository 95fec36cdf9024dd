import { randomBytes } from "node:crypto";
import { covers, denialProblem, isSameKey, keyProblem } from "../config/memory-keys.ts";
import type { Denial, Entry, Stamp } from "../store/memory-records.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import { digestOf, textProblem } from "./entry-text.ts";
import type { MemorySet } from "./memory-set.ts";
import { isInNamespace, rootsOf } from "./namespaces.ts";

// The rules for every change to memory, whether a run, a comment or the command line asks for it.

export const MAX_ENTRIES = 5000;
const MAX_PENDING = 200;

export const ENTRY_ID = /^m-[0-9a-f]{10}$/i;

export type Refusal = { kind: "refused"; reason: string };
/** The entry that holds a proposed text. `replaced` is the id of the approved entry that it displaced. */
export type Stored = { kind: "pending" | "approved" | "duplicate"; entry: Entry; replaced?: string };
type Rejected = { kind: "rejected"; entry: Entry };
type Forgotten = { kind: "forgotten"; key: string; erased: number; keptBelow: number };
type Allowed = { kind: "allowed"; key: string; stillDeniedBy?: string };
export type EditResult = Refusal | Stored | Rejected | Forgotten | Allowed;

/** With `approval`, the entry is approved at once and does not wait for a maintainer. */
type Proposal = { key: string; text: string; stamp: Stamp; approval?: Stamp };

/** The operations that a person can apply to an id or a key. */
export const MODERATION = { approve, reject, forget, allow };

export function refuse(reason: string): Refusal {
  return { kind: "refused", reason };
}

/** Stores a new entry, unless it is invalid, denied or a duplicate, or the namespace is full. */
export function propose(
  memory: MemorySet,
  { key, text, stamp, approval }: Proposal,
  redact: Redact,
): Stored | Refusal {
  const problem = entryProblem(memory, { key, text }, redact);
  if (problem) return refuse(problem);

  const digest = digestOf(text);
  const duplicate = memory.entries.find((entry) => digestOf(entry.text) === digest);
  const deniedDuplicate = duplicate && deniedReason(memory, duplicate.key);
  if (deniedDuplicate) return refuse(`That text is stored under a denied key. ${deniedDuplicate}`);
  // A person who enters the text of a pending proposal approves it. A run that repeats the text does not.
  if (duplicate && !duplicate.approved && approval && approval.by.kind !== "system")
    return approve(memory, duplicate.id, approval);
  if (duplicate) return { kind: "duplicate", entry: duplicate };

  if (memory.entries.length >= MAX_ENTRIES) return refuse(`This memory is full, at ${MAX_ENTRIES} entries.`);
  if (!approval && memory.entries.filter(({ approved }) => !approved).length >= MAX_PENDING) {
    return refuse(`${MAX_PENDING} proposals are already waiting for approval.`);
  }
  const entry = {
    id: `m-${randomBytes(5).toString("hex")}`,
    key,
    text: text.trim(),
    proposed: stamp,
    expiresAt: memory.expiryOfNewEntry(),
  };
  memory.put(entry, "proposed", stamp);
  return approval ? approve(memory, entry.id, approval) : { kind: "pending", entry };
}

/** Returns why a text cannot be stored under a key, or `undefined` if it can. */
export function entryProblem(
  memory: MemorySet,
  { key, text }: Pick<Entry, "key" | "text">,
  redact: Redact,
): string | undefined {
  const wrongKey = redact(key) === key ? keyProblem(key) : "holds a secret";
  if (wrongKey) return `The key ${wrongKey}.`;
  if (!isInNamespace(memory.namespace, key))
    return `The key must start with ${inlineCode(rootsOf(memory.namespace)[0])}.`;
  const wrongText = textProblem(text, redact);
  if (wrongText) return `The text ${wrongText}.`;

  const digest = digestOf(text);
  const forgotten = memory.denials.find(({ digests }) => digests.includes(digest));
  if (forgotten) return `That text was forgotten, with ${inlineCode(forgotten.key)}. Allow that again first.`;
  return deniedReason(memory, key);
}

/** A key has at most one approved entry, so this erases the previous one. */
function approve(memory: MemorySet, idOrKey: string, stamp: Stamp): Stored | Refusal {
  const pending = findPending(memory, idOrKey);
  if ("reason" in pending) return pending;
  const denied = deniedReason(memory, pending.key);
  if (denied) return refuse(denied);

  const replaced = memory.find(pending.key).filter(({ approved }) => approved);
  memory.erase(replaced, "replaced", stamp);
  const entry = { ...pending, approved: stamp, expiresAt: memory.expiryOfNewEntry() };
  memory.put(entry, "approved", stamp);
  return { kind: "approved", entry, replaced: replaced[0]?.id };
}

function reject(memory: MemorySet, idOrKey: string, stamp: Stamp): Rejected | Refusal {
  const entry = findPending(memory, idOrKey);
  if ("reason" in entry) return entry;
  memory.erase([entry], "rejected", stamp);
  return { kind: "rejected", entry };
}

/**
 * Erases a key, or everything under a prefix that ends with `/`, and denies it from now on. Given an id, it forgets
 * that entry's key.
 */
function forget(memory: MemorySet, target: string, stamp: Stamp): Forgotten | Refusal {
  const [found] = memory.find(target);
  const key = found?.key ?? target;
  if (ENTRY_ID.test(target) && !found?.approved && memory.find(key).some(({ approved }) => approved))
    return refuse(
      `That is a proposal for ${inlineCode(key)}, which has an approved text. Reject the proposal, or forget the key.`,
    );
  const problem = denialProblem(key);
  if (problem)
    return refuse(ENTRY_ID.test(key) ? `There is no entry ${inlineCode(key)}.` : `The key ${problem}.`);
  if (!covers(rootsOf(memory.namespace)[0], key))
    return refuse(`The key must start with ${inlineCode(rootsOf(memory.namespace)[0])}.`);

  const erased = deny(memory, { key, stamp, digests: [] }, stamp);
  const keptBelow = memory.entries.filter((entry) => covers(`${key}/`, entry.key)).length;
  return { kind: "forgotten", key, erased, keptBelow };
}

/** Adds a denial and erases the entries that it covers. Returns how many were erased. */
export function deny(memory: MemorySet, denial: Denial, stamp: Stamp): number {
  const erased = memory.entries.filter(({ key }) => covers(denial.key, key));
  memory.erase(erased, "erased", stamp);
  const earlier = memory.denials.find(({ key }) => isSameKey(key, denial.key));
  const digests = [
    ...denial.digests,
    ...(earlier?.digests ?? []),
    ...erased.map(({ text }) => digestOf(text)),
  ];
  memory.denials = [...memory.denials.filter((other) => other !== earlier), { ...denial, digests }];
  memory.audit("denied", denial, stamp);
  return erased.length;
}

/** Removes a denial that `forget` made. The erased text does not come back. */
function allow(memory: MemorySet, key: string, stamp: Stamp): Allowed | Refusal {
  const denial = memory.denials.find((each) => isSameKey(each.key, key));
  if (!denial) return refuse(deniedReason(memory, key) ?? `${inlineCode(key)} is not denied.`);
  memory.denials = memory.denials.filter((each) => each !== denial);
  memory.audit("allowed", denial, stamp);
  return { kind: "allowed", key: denial.key, stillDeniedBy: memory.denialOf(key)?.key };
}

function deniedReason(memory: MemorySet, key: string): string | undefined {
  const denial = memory.denialOf(key);
  if (denial?.source === "policy")
    return `${inlineCode(denial.key)} is denied by \`memory.denied\` in the policy.`;
  return denial && `${inlineCode(denial.key)} was forgotten, and is denied until that is allowed again.`;
}

/** Finds the single pending entry with this id or key, or refuses if there is none or several. */
function findPending(memory: MemorySet, idOrKey: string): Entry | Refusal {
  const found = memory.find(idOrKey);
  const [first, ...others] = found.filter(({ approved }) => !approved);
  if (first && others.length === 0) return first;

  const name = inlineCode(idOrKey);
  if (!first)
    return refuse(
      found.length > 0
        ? `${name} is already approved. To take it away, forget it.`
        : `No proposal ${name} is waiting.`,
    );
  const ids = [first, ...others].map(({ id }) => inlineCode(id)).sort();
  return refuse(`${ids.length} proposals for ${name} are waiting: ${ids.join(", ")}. Name one by its id.`);
}
