import { splitKey } from "../config/memory-keys.ts";
import type { Entry } from "../store/memory-records.ts";
import { codeBlock } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import type { MemorySet } from "./memory-set.ts";

/** Of `memory.md`, in characters: about 8,000 tokens. */
const BUDGET = 32_000;

const INTRODUCTION = "# Memory\n\nNotes that were approved for this work, the most relevant first.";
const ROOM_FOR_ENDING = 100;

export type Recollection = { file: string; keys: string[]; leftOut: number };

/** Chooses a run's memory, and writes `memory.md`. */
export function recall(sets: MemorySet[], task: string): Recollection {
  const ranked = byRelevance(
    sets.flatMap((memory) => memory.readable()),
    task,
  );

  const sections: string[] = [];
  const keys: string[] = [];
  let room = BUDGET - INTRODUCTION.length - ROOM_FOR_ENDING;
  for (const { key, text } of ranked) {
    if (key.length + text.length > room) continue;
    const section = `\n\n## ${key}\n\n${codeBlock(text)}`;
    if (section.length > room) continue;
    room -= section.length;
    sections.push(section);
    keys.push(key);
  }

  const leftOut = ranked.length - keys.length;
  const omission =
    leftOut > 0 ? `\n\nLeft out for lack of room: ${count(leftOut, "less relevant note")}.` : "";
  const ending = ranked.length === 0 ? "\n\nThere are none yet." : omission;
  return { file: `${INTRODUCTION}${sections.join("")}${ending}\n`, keys, leftOut };
}

/** By the task's words that an entry shares, rare ones counting most and long entries less. Then newest first. */
function byRelevance(entries: Entry[], task: string): Entry[] {
  const wanted = new Set(wordsOf(task).flatMap(formsOf));
  const matches = entries.map((entry) => {
    const words = wordsOf(`${splitKey(entry.key).path} ${entry.text}`);
    return { entry, length: words.length, shared: new Set(words.filter((word) => wanted.has(word))) };
  });

  const entriesWith = new Map<string, number>();
  for (const { shared } of matches)
    for (const word of shared) entriesWith.set(word, (entriesWith.get(word) ?? 0) + 1);
  const rarity = (word: string) => Math.log(1 + entries.length / (entriesWith.get(word) ?? 1));

  const scored = matches.map(({ entry, length, shared }) => ({
    entry,
    score: [...shared].reduce((sum, word) => sum + rarity(word), 0) / Math.log(10 + length),
    approvedAt: Date.parse(entry.approved?.at ?? ""),
  }));
  return scored.sort((a, b) => b.score - a.score || b.approvedAt - a.approvedAt).map(({ entry }) => entry);
}

/** Chinese and Japanese have no spaces, so there each character is a word. */
function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\u3040-\u9fff]|[a-z0-9\u00c0-\u1fff\uac00-\ud7af]{2,}/g) ?? [];
}

/** So that "tests" in a task finds "testing" in an entry. Done to the task's words, of which there are fewer. */
function formsOf(word: string): string[] {
  const stem = word.replace(/(?<=...)(ing|ed|es|e|s)$/, "");
  return [word, ...["", "e", "s", "es", "ed", "ing"].map((ending) => stem + ending)];
}
