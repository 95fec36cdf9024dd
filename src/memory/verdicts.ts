import { randomBytes } from "node:crypto";
import { covers, denialFault, isSameKey, keyFault } from "../config/memory-keys.ts";
import type { Denial, Entry, Stamp } from "../store/memory-records.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import type { MemorySet } from "./memory-set.ts";
import { holds, rootsOf } from "./namespaces.ts";
import { digestOf, textFault } from "./text.ts";

// Every change to memory is decided here, whether a run, a comment or the command line asks for it.

export const MAX_ENTRIES = 5000;
const MAX_PENDING = 200;

export const ID = /^m-[0-9a-f]{10}$/i;

export type Refusal = { kind: "refused"; reason: string };
export type Filed = { kind: "pending" | "approved" | "duplicate"; entry: Entry; replaced?: string };
type Rejected = { kind: "rejected"; entry: Entry };
type Forgotten = { kind: "forgotten"; key: string; erased: number; keptBelow: number };
type Allowed = { kind: "allowed"; key: string; stillDeniedBy?: string };
export type EditResult = Refusal | Filed | Rejected | Forgotten | Allowed;

/** `approval` is given when nobody else need approve it. */
type Proposal = { key: string; text: string; stamp: Stamp; approval?: Stamp };

/** What a person can do with an id or a key. */
export const DECISIONS = { approve, reject, forget, allow };

export function refuse(reason: string): Refusal {
  return { kind: "refused", reason };
}

export function propose(
  memory: MemorySet,
  { key, text, stamp, approval }: Proposal,
  redact: Redact,
): Filed | Refusal {
  const obstacle = obstacleTo(memory, { key, text }, redact);
  if (obstacle) return refuse(obstacle);

  const digest = digestOf(text);
  const twin = memory.entries.find((entry) => digestOf(entry.text) === digest);
  const hidden = twin && deniedReason(memory, twin.key);
  if (hidden) return refuse(`That text is stored under a denied key. ${hidden}`);
  // A person who types what is waiting for approval has approved it. A run that repeats it has not.
  if (twin && !twin.approved && approval && approval.by.kind !== "system")
    return approve(memory, twin.id, approval);
  if (twin) return { kind: "duplicate", entry: twin };

  if (memory.entries.length >= MAX_ENTRIES) return refuse(`This memory is full, at ${MAX_ENTRIES} entries.`);
  if (!approval && memory.entries.filter(({ approved }) => !approved).length >= MAX_PENDING) {
    return refuse(`${MAX_PENDING} proposals are already waiting for approval.`);
  }
  const entry = {
    id: `m-${randomBytes(5).toString("hex")}`,
    key,
    text: text.trim(),
    proposed: stamp,
    expiresAt: memory.expiry(),
  };
  memory.put(entry, "proposed", stamp);
  return approval ? approve(memory, entry.id, approval) : { kind: "pending", entry };
}

/** Why a text cannot be stored under a key, if it cannot. */
export function obstacleTo(
  memory: MemorySet,
  { key, text }: Pick<Entry, "key" | "text">,
  redact: Redact,
): string | undefined {
  const badKey = redact(key) === key ? keyFault(key) : "holds a secret";
  if (badKey) return `The key ${badKey}.`;
  if (!holds(memory.namespace, key))
    return `The key must start with ${inlineCode(rootsOf(memory.namespace)[0])}.`;
  const badText = textFault(text, redact);
  if (badText) return `The text ${badText}.`;

  const digest = digestOf(text);
  const forgotten = memory.denials.find(({ digests }) => digests.includes(digest));
  if (forgotten) return `That text was forgotten, with ${inlineCode(forgotten.key)}. Allow that again first.`;
  return deniedReason(memory, key);
}

function approve(memory: MemorySet, idOrKey: string, stamp: Stamp): Filed | Refusal {
  const pending = onePending(memory, idOrKey);
  if ("reason" in pending) return pending;
  const denied = deniedReason(memory, pending.key);
  if (denied) return refuse(denied);

  const replaced = memory.find(pending.key).filter(({ approved }) => approved);
  memory.erase(replaced, "replaced", stamp);
  const entry = { ...pending, approved: stamp, expiresAt: memory.expiry() };
  memory.put(entry, "approved", stamp);
  return { kind: "approved", entry, replaced: replaced[0]?.id };
}

function reject(memory: MemorySet, idOrKey: string, stamp: Stamp): Rejected | Refusal {
  const entry = onePending(memory, idOrKey);
  if ("reason" in entry) return entry;
  memory.erase([entry], "rejected", stamp);
  return { kind: "rejected", entry };
}

/** Erases a key, or all under a prefix that ends with `/`, and denies it from now on. An id stands for its key. */
function forget(memory: MemorySet, target: string, stamp: Stamp): Forgotten | Refusal {
  const [named] = memory.find(target);
  const key = named?.key ?? target;
  if (ID.test(target) && !named?.approved && memory.find(key).some(({ approved }) => approved))
    return refuse(
      `That is a proposal for ${inlineCode(key)}, which has an approved text. Reject the proposal, or forget the key.`,
    );
  const fault = denialFault(key);
  if (fault) return refuse(ID.test(key) ? `There is no entry ${inlineCode(key)}.` : `The key ${fault}.`);
  if (!covers(rootsOf(memory.namespace)[0], key))
    return refuse(`The key must start with ${inlineCode(rootsOf(memory.namespace)[0])}.`);

  const erased = deny(memory, { key, stamp, digests: [] }, stamp);
  const keptBelow = memory.entries.filter((entry) => covers(`${key}/`, entry.key)).length;
  return { kind: "forgotten", key, erased, keptBelow };
}

/** Adds a denial, erases what it covers, and says how many entries that was. */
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
  memory.note("denied", denial, stamp);
  return erased.length;
}

/** Lifts what `forget` denied. The erased text does not come back. */
function allow(memory: MemorySet, key: string, stamp: Stamp): Allowed | Refusal {
  const denial = memory.denials.find((each) => isSameKey(each.key, key));
  if (!denial) return refuse(deniedReason(memory, key) ?? `${inlineCode(key)} is not denied.`);
  memory.denials = memory.denials.filter((each) => each !== denial);
  memory.note("allowed", denial, stamp);
  return { kind: "allowed", key: denial.key, stillDeniedBy: memory.denialOf(key)?.key };
}

function deniedReason(memory: MemorySet, key: string): string | undefined {
  const denial = memory.denialOf(key);
  if (denial?.source === "policy")
    return `${inlineCode(denial.key)} is denied by \`memory.denied\` in the policy.`;
  return denial && `${inlineCode(denial.key)} was forgotten, and is denied until that is allowed again.`;
}

function onePending(memory: MemorySet, idOrKey: string): Entry | Refusal {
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
