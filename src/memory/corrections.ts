// The rules for a person's edits to an entry's text and files.

import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../store/memory-records.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import {
  type Decision,
  type EditResult,
  entryProblem,
  entryWithText,
  MODERATION,
  newEntryId,
  type Refusal,
  refuse,
  type Stored,
} from "./edits.ts";
import type { MemorySet } from "./memory-set.ts";

/**
 * An entry as a person sent it back. A field that is left out stays as it is. `shown` is the version that they saw, and `replaces`
 * is what they saw it replace.
 */
export type Revision = Decision & {
  id: string;
  text?: string;
  files?: string[];
  shown?: string;
  replaces?: string;
};

/** A proposal's text and any entry's files can be edited under the same id. */
export function versionOf({ text, files = [] }: Pick<Entry, "text" | "files">): string {
  return createHash("sha256")
    .update(JSON.stringify([text, files]))
    .digest("hex")
    .slice(0, 16);
}

export type RevisionVerb = "approve" | "confirm" | "correct";

/** Applies a person's edits, and then their decision. Whichever button they pressed, an edit is stored or refused. */
export function decideWithEdits(
  memory: MemorySet,
  verb: RevisionVerb,
  revision: Revision,
  redact: Redact,
): EditResult {
  const entry = memory.entries.find(({ id }) => id === revision.id);
  if (!entry) return refuse("That entry is gone: someone has replaced, rejected or forgotten it since.");
  if ((revision.shown ?? versionOf(entry)) !== versionOf(entry))
    return refuse(`Someone has edited ${inlineCode(entry.key)} since you were shown it. Read it again.`);
  const isEdited = hasEdits(entry, revision);

  if (verb === "approve") {
    if (entry.approved)
      return refuse(`${inlineCode(entry.key)} has been approved since. You can correct it.`);
    if (memory.find(entry.key).find(({ approved }) => approved)?.id !== revision.replaces)
      return refuse(
        `The text that ${inlineCode(entry.key)} has now is not the one that you were shown. Compare them again.`,
      );
    const edited = isEdited ? correct(memory, entry, revision, redact) : undefined;
    return edited?.kind === "refused" ? edited : MODERATION.approve(memory, entry.id, revision);
  }
  if (isEdited) return correct(memory, entry, revision, redact);
  return entry.stale || verb === "confirm"
    ? MODERATION.confirm(memory, entry.id, revision)
    : refuse("The text and the files are as they were, so there is nothing to correct.");
}

export function hasEdits(entry: Entry, { text, files }: Pick<Revision, "text" | "files">): boolean {
  return isNewText(entry, text) || (files !== undefined && !isDeepStrictEqual(files, entry.files ?? []));
}

function isNewText(entry: Entry, text: string | undefined): text is string {
  // A browser has one kind of line end in a text field.
  return text !== undefined && text.trim() !== entry.text.replace(/\r\n?/g, "\n");
}

/** Whoever corrects an entry has written it for its files as they are now, so it is no longer stale. */
function correct(memory: MemorySet, entry: Entry, revision: Revision, redact: Redact): Stored | Refusal {
  const { stamp, tip, files = entry.files ?? [] } = revision;
  const text = isNewText(entry, revision.text) ? revision.text.trim() : entry.text;
  const problem = entryProblem(memory, { key: entry.key, text }, redact);
  if (problem) return refuse(problem);
  const twin = text === entry.text ? undefined : entryWithText(memory, text);
  if (twin && twin !== entry)
    return refuse(`That text is already stored, as ${inlineCode(twin.key)} (${twin.id}).`);
  if (files.length > 0 && !tip) return refuse("The App can no longer read that repository.");

  const restsOn =
    files.length > 0 && tip
      ? { files, basis: { commit: tip, at: stamp.at } }
      : { files: undefined, basis: undefined };
  const edited = { ...entry, ...restsOn, text, stale: undefined };
  if (!entry.approved || text === entry.text) {
    memory.put(edited, "edited", stamp);
    return { kind: "corrected", entry: edited };
  }

  // An approved text never changes under its id, which the audit log and runs refer to.
  const history = { proposed: stamp, approved: stamp, expiresAt: memory.expiryOfNewEntry() };
  const successor = { ...edited, ...history, id: newEntryId() };
  memory.erase([entry], "replaced", stamp);
  memory.put(successor, "corrected", stamp);
  return { kind: "corrected", entry: successor, replaced: entry.id };
}
