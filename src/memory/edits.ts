import { randomBytes } from "node:crypto";
import { covers, denialProblem, isSameKey, keyProblem } from "../config/memory-keys.ts";
import { type Denial, type Entry, RANKS, type Rank, type Stamp } from "../store/memory-records.ts";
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
export type Stored = {
  kind: "pending" | "approved" | "corrected" | "duplicate";
  entry: Entry;
  replaced?: string;
};
type Decided = { kind: "rejected" | "confirmed"; entry: Entry };
type Forgotten = { kind: "forgotten"; key: string; erased: number; keptBelow: number };
type Allowed = { kind: "allowed"; key: string; stillDeniedBy?: string };
export type EditResult = Refusal | Stored | Decided | Forgotten | Allowed;

/** With `approval`, the entry is approved at once and does not wait for a maintainer. */
type Proposal = Pick<Entry, "key" | "text" | "files" | "basis"> & { stamp: Stamp; approval?: Stamp };

/** Who decides on an entry. `tip` is the default branch's commit, which `confirm` needs. */
export type Decision = { stamp: Stamp; rank: Rank; tip?: string };

/** The operations that a person can apply to an id or a key. */
export const MODERATION = { approve, reject, confirm, forget, allow };

export function refuse(reason: string): Refusal {
  return { kind: "refused", reason };
}

export function newEntryId(): string {
  return `m-${randomBytes(5).toString("hex")}`;
}

export function entryWithText(memory: MemorySet, text: string): Entry | undefined {
  const digest = digestOf(text);
  return memory.entries.find((entry) => digestOf(entry.text) === digest);
}

/** Stores a new entry, unless it is invalid, denied or a duplicate, or the namespace is full. */
export function propose(
  memory: MemorySet,
  { key, text, stamp, approval, ...restsOn }: Proposal,
  redact: Redact,
): Stored | Refusal {
  const problem = entryProblem(memory, { key, text }, redact);
  if (problem) return refuse(problem);

  const duplicate = entryWithText(memory, text);
  const deniedDuplicate = duplicate && deniedReason(memory, duplicate.key);
  if (deniedDuplicate) return refuse(`That text is stored under a denied key. ${deniedDuplicate}`);
  // A person who enters the text of a pending proposal approves it. A run that repeats the text does not.
  if (duplicate && !duplicate.approved && approval && approval.by.kind !== "system")
    return approve(memory, duplicate.id, { stamp: approval });
  if (duplicate) return { kind: "duplicate", entry: duplicate };

  if (memory.entries.length >= MAX_ENTRIES) return refuse(`This memory is full, at ${MAX_ENTRIES} entries.`);
  if (!approval && memory.entries.filter(({ approved }) => !approved).length >= MAX_PENDING) {
    return refuse(`${MAX_PENDING} proposals are already waiting for approval.`);
  }
  const entry = {
    id: newEntryId(),
    key,
    text: text.trim(),
    proposed: stamp,
    expiresAt: memory.expiryOfNewEntry(),
    ...restsOn,
  };
  memory.put(entry, "proposed", stamp);
  return approval ? approve(memory, entry.id, { stamp: approval }) : { kind: "pending", entry };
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
function approve(memory: MemorySet, idOrKey: string, { stamp }: Pick<Decision, "stamp">): Stored | Refusal {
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

/** Says that a stale entry is still true, with its files as they are now. */
function confirm(memory: MemorySet, idOrKey: string, { stamp, tip }: Decision): Decided | Refusal {
  const found = memory.find(idOrKey).filter(({ stale }) => stale);
  const stale = found.find(({ approved }) => approved) ?? found[0];
  if (!stale) return refuse(`There is no stale entry ${inlineCode(idOrKey)}.`);
  if (!tip) return refuse("The App can no longer read that repository.");
  const entry = { ...stale, stale: undefined, basis: { commit: tip, at: stamp.at } };
  memory.put(entry, "confirmed", stamp);
  return { kind: "confirmed", entry };
}

function reject(memory: MemorySet, idOrKey: string, { stamp }: Decision): Decided | Refusal {
  const entry = findPending(memory, idOrKey);
  if ("reason" in entry) return entry;
  memory.erase([entry], "rejected", stamp);
  return { kind: "rejected", entry };
}

/**
 * Erases a key, or everything under a prefix that ends with `/`, and denies it from now on. Given an id, it forgets
 * that entry's key.
 */
function forget(memory: MemorySet, target: string, { stamp, rank }: Decision): Forgotten | Refusal {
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

  const erased = deny(memory, { key, stamp, digests: [], rank }, stamp);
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
  // Otherwise forgetting a key again would be a way to lift its denial.
  const highest = earlier && !mayLift(earlier, rankOf(denial)) ? earlier : denial;
  memory.denials = [...memory.denials.filter((other) => other !== earlier), { ...highest, digests }];
  memory.audit("denied", denial, stamp);
  return erased.length;
}

export const LIFTERS: Record<Rank, string> = {
  maintainer: "a maintainer",
  admin: "an admin of the installation",
  operator: "the operator",
};

export function rankOf({ rank, stamp }: Denial): Rank {
  return rank ?? (stamp.by.kind === "operator" ? "operator" : "maintainer");
}

export function mayLift(denial: Denial, rank: Rank): boolean {
  return RANKS.indexOf(rank) >= RANKS.indexOf(rankOf(denial));
}

/** Removes a denial that `forget` made. The erased text does not come back. */
function allow(memory: MemorySet, key: string, { stamp, rank }: Decision): Allowed | Refusal {
  const denial = memory.denials.find((each) => isSameKey(each.key, key));
  if (!denial) return refuse(deniedReason(memory, key) ?? `${inlineCode(key)} is not denied.`);
  if (!mayLift(denial, rank))
    return refuse(
      `${inlineCode(denial.key)} was denied by ${LIFTERS[rankOf(denial)]}, and only they can allow it again.`,
    );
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
