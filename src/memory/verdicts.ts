import { randomBytes } from "node:crypto";
import type { Denial, Entry, Stamp } from "../store/memory-records.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import { covers, denialFault, isSameKey, keyFault } from "./keys.ts";
import type { Shelf } from "./shelf.ts";
import { holds, rootsOf } from "./spaces.ts";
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
export type Verdict = Refusal | Filed | Rejected | Forgotten | Allowed;

/** `approval` is given when nobody else need approve it. */
type Proposal = { key: string; text: string; stamp: Stamp; approval?: Stamp };

/** What a person can do with an id or a key. */
export const DECISIONS = { approve, reject, forget, allow };

export function refuse(reason: string): Refusal {
  return { kind: "refused", reason };
}

export function propose(
  shelf: Shelf,
  { key, text, stamp, approval }: Proposal,
  redact: Redact,
): Filed | Refusal {
  const obstacle = obstacleTo(shelf, { key, text }, redact);
  if (obstacle) return refuse(obstacle);

  const digest = digestOf(text);
  const twin = shelf.entries.find((entry) => digestOf(entry.text) === digest);
  const hidden = twin && deniedReason(shelf, twin.key);
  if (hidden) return refuse(`That text is stored under a denied key. ${hidden}`);
  // A person who types what is waiting for approval has approved it. A run that repeats it has not.
  if (twin && !twin.approved && approval && approval.by.kind !== "system")
    return approve(shelf, twin.id, approval);
  if (twin) return { kind: "duplicate", entry: twin };

  if (shelf.entries.length >= MAX_ENTRIES) return refuse(`This memory is full, at ${MAX_ENTRIES} entries.`);
  if (!approval && shelf.entries.filter(({ approved }) => !approved).length >= MAX_PENDING) {
    return refuse(`${MAX_PENDING} proposals are already waiting for approval.`);
  }
  const entry = {
    id: `m-${randomBytes(5).toString("hex")}`,
    key,
    text: text.trim(),
    proposed: stamp,
    expiresAt: shelf.expiry(),
  };
  shelf.put(entry, "proposed", stamp);
  return approval ? approve(shelf, entry.id, approval) : { kind: "pending", entry };
}

/** Why a text cannot be stored under a key, if it cannot. */
export function obstacleTo(
  shelf: Shelf,
  { key, text }: Pick<Entry, "key" | "text">,
  redact: Redact,
): string | undefined {
  const badKey = redact(key) === key ? keyFault(key) : "holds a secret";
  if (badKey) return `The key ${badKey}.`;
  if (!holds(shelf.space, key)) return `The key must start with ${inlineCode(rootsOf(shelf.space)[0])}.`;
  const badText = textFault(text, redact);
  if (badText) return `The text ${badText}.`;

  const digest = digestOf(text);
  const forgotten = shelf.denials.find(({ digests }) => digests.includes(digest));
  if (forgotten) return `That text was forgotten, with ${inlineCode(forgotten.key)}. Allow that again first.`;
  return deniedReason(shelf, key);
}

function approve(shelf: Shelf, idOrKey: string, stamp: Stamp): Filed | Refusal {
  const pending = onePending(shelf, idOrKey);
  if ("reason" in pending) return pending;
  const denied = deniedReason(shelf, pending.key);
  if (denied) return refuse(denied);

  const replaced = shelf.find(pending.key).filter(({ approved }) => approved);
  shelf.erase(replaced, "replaced", stamp);
  const entry = { ...pending, approved: stamp, expiresAt: shelf.expiry() };
  shelf.put(entry, "approved", stamp);
  return { kind: "approved", entry, replaced: replaced[0]?.id };
}

function reject(shelf: Shelf, idOrKey: string, stamp: Stamp): Rejected | Refusal {
  const entry = onePending(shelf, idOrKey);
  if ("reason" in entry) return entry;
  shelf.erase([entry], "rejected", stamp);
  return { kind: "rejected", entry };
}

/** Erases a key, or all under a prefix that ends with `/`, and denies it from now on. An id stands for its key. */
function forget(shelf: Shelf, target: string, stamp: Stamp): Forgotten | Refusal {
  const [named] = shelf.find(target);
  const key = named?.key ?? target;
  if (ID.test(target) && !named?.approved && shelf.find(key).some(({ approved }) => approved))
    return refuse(
      `That is a proposal for ${inlineCode(key)}, which has an approved text. Reject the proposal, or forget the key.`,
    );
  const fault = denialFault(key);
  if (fault) return refuse(ID.test(key) ? `There is no entry ${inlineCode(key)}.` : `The key ${fault}.`);
  if (!covers(rootsOf(shelf.space)[0], key))
    return refuse(`The key must start with ${inlineCode(rootsOf(shelf.space)[0])}.`);

  const erased = deny(shelf, { key, stamp, digests: [] }, stamp);
  const keptBelow = shelf.entries.filter((entry) => covers(`${key}/`, entry.key)).length;
  return { kind: "forgotten", key, erased, keptBelow };
}

/** Adds a denial, erases what it covers, and says how many entries that was. */
export function deny(shelf: Shelf, denial: Denial, stamp: Stamp): number {
  const erased = shelf.entries.filter(({ key }) => covers(denial.key, key));
  shelf.erase(erased, "erased", stamp);
  const earlier = shelf.denials.find(({ key }) => isSameKey(key, denial.key));
  const digests = [
    ...denial.digests,
    ...(earlier?.digests ?? []),
    ...erased.map(({ text }) => digestOf(text)),
  ];
  shelf.denials = [...shelf.denials.filter((other) => other !== earlier), { ...denial, digests }];
  shelf.note("denied", denial, stamp);
  return erased.length;
}

/** Lifts what `forget` denied. The erased text does not come back. */
function allow(shelf: Shelf, key: string, stamp: Stamp): Allowed | Refusal {
  const denial = shelf.denials.find((each) => isSameKey(each.key, key));
  if (!denial) return refuse(deniedReason(shelf, key) ?? `${inlineCode(key)} is not denied.`);
  shelf.denials = shelf.denials.filter((each) => each !== denial);
  shelf.note("allowed", denial, stamp);
  return { kind: "allowed", key: denial.key, stillDeniedBy: shelf.denialOf(key)?.key };
}

function deniedReason(shelf: Shelf, key: string): string | undefined {
  const denial = shelf.denialOf(key);
  if (denial?.source === "policy")
    return `${inlineCode(denial.key)} is denied by \`memory.denied\` in the policy.`;
  return denial && `${inlineCode(denial.key)} was forgotten, and is denied until that is allowed again.`;
}

function onePending(shelf: Shelf, idOrKey: string): Entry | Refusal {
  const found = shelf.find(idOrKey);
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
