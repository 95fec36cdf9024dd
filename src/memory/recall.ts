// Chooses the entries that fit a run's `memory.md`, the most relevant first, and writes that file.

import { splitKey } from "../config/memory-keys.ts";
import type { Entry } from "../store/memory-records.ts";
import { codeBlock, inlineCode } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import type { MemorySet } from "./memory-set.ts";

/** The size limit of `memory.md`, in characters. That is about 8,000 tokens. */
const MAX_FILE_LENGTH = 32_000;

const INTRODUCTION = "# Memory\n\nNotes that were approved for this work, the most relevant first.";
const ENDING_RESERVE = 100;

/** `file` is the text of `memory.md`, `keys` are the entries in it, `stale` some of those, and `leftOut` counts the rest. */
export type MemoryFile = { file: string; keys: string[]; stale: string[]; leftOut: number };

/** Fills `memory.md` with the approved entries that best match the text of the task. */
export function recall(sets: MemorySet[], task: string): MemoryFile {
  const ranked = rankByRelevance(
    sets.flatMap((memory) => memory.readable()),
    task,
  );

  const sections: string[] = [];
  const keys: string[] = [];
  const staleKeys: string[] = [];
  let remaining = MAX_FILE_LENGTH - INTRODUCTION.length - ENDING_RESERVE;
  for (const { key, text, stale, files = [] } of ranked) {
    if (key.length + text.length > remaining) continue;
    const warning = stale
      ? `**Stale:** this rests on ${files.map(inlineCode).join(", ")}, which changed after it was written. Check it before you rely on it.\n\n`
      : "";
    const section = `\n\n## ${key}\n\n${warning}${codeBlock(text)}`;
    if (section.length > remaining) continue;
    remaining -= section.length;
    sections.push(section);
    keys.push(key);
    if (stale) staleKeys.push(key);
  }

  const leftOut = ranked.length - keys.length;
  const omission =
    leftOut > 0 ? `\n\nLeft out for lack of room: ${count(leftOut, "less relevant note")}.` : "";
  const ending = ranked.length === 0 ? "\n\nThere are none yet." : omission;
  return { file: `${INTRODUCTION}${sections.join("")}${ending}\n`, keys, stale: staleKeys, leftOut };
}

/**
 * Sorts entries by a TF-IDF score of the words they share with the task: rare words count more, and long entries
 * count less. Among equal scores, the most recently approved comes first.
 */
function rankByRelevance(entries: Entry[], task: string): Entry[] {
  const taskWords = new Set(wordsOf(task).flatMap(inflectionsOf));
  const matches = entries.map((entry) => {
    const words = wordsOf(`${splitKey(entry.key).path} ${entry.text}`);
    return { entry, length: words.length, shared: new Set(words.filter((word) => taskWords.has(word))) };
  });

  const entriesWith = new Map<string, number>();
  for (const { shared } of matches)
    for (const word of shared) entriesWith.set(word, (entriesWith.get(word) ?? 0) + 1);
  const inverseFrequency = (word: string) => Math.log(1 + entries.length / (entriesWith.get(word) ?? 1));

  const scored = matches.map(({ entry, length, shared }) => ({
    entry,
    score: [...shared].reduce((sum, word) => sum + inverseFrequency(word), 0) / Math.log(10 + length),
    approvedAt: Date.parse(entry.approved?.at ?? ""),
  }));
  return scored.sort((a, b) => b.score - a.score || b.approvedAt - a.approvedAt).map(({ entry }) => entry);
}

/** Chinese and Japanese have no spaces, so there each character is a word. */
function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\u3040-\u9fff]|[a-z0-9\u00c0-\u1fff\uac00-\ud7af]{2,}/g) ?? [];
}

/**
 * Crude stemming, so that "tests" in a task matches "testing" in an entry. Only the task's words are expanded, since
 * there are fewer of them.
 */
function inflectionsOf(word: string): string[] {
  const stem = word.replace(/(?<=...)(ing|ed|es|e|s)$/, "");
  return [word, ...["", "e", "s", "es", "ed", "ing"].map((ending) => stem + ending)];
}
