// How long it takes to choose one run's memory from 1,000 entries: alone, and beside 100 other repositories.

import { tmpdir } from "node:os";
import { mergeLayers } from "../dist/config/policy-rules.js";
import { scratchFolder } from "../dist/host/folders.js";
import { createLog } from "../dist/host/log.js";
import { grantMemory } from "../dist/memory/session.js";
import { systemStamp } from "../dist/store/memory-records.js";
import { openStore } from "../dist/store/store.js";

const ENTRIES = 1000;
const OTHERS = 100;
const SAMPLES = 200;

const folder = await scratchFolder(tmpdir());
const store = await openStore({ dataDir: folder.path, log: createLog("error", String) });
const { policy } = mergeLayers([{ level: "operator", name: "", block: { memory: { enabled: true } } }], []);
const standing = { trust: "maintainer", isFork: false, isPrivate: true, hasOutsiderText: false };
const words = (seed, count) =>
  Array.from({ length: count }, (_, index) => `word${(seed * 31 + index * 97) % 5000}`).join(" ");

async function fill(id) {
  const space = await store.memories.spaceOf({ id, installationId: 1, owner: "acme", name: `app${id}` });
  const stamp = systemStamp();
  const entries = Array.from({ length: ENTRIES }, (_, index) => ({
    id: `m-${index.toString(16).padStart(10, "0")}`,
    key: `repo/acme/app${id}/notes/${index}`,
    text: words(index, 40),
    proposed: stamp,
    approved: stamp,
    expiresAt: null,
  }));
  await store.memories.change([space], () => ({ contents: [{ space, entries, denials: [] }], events: [] }));
  return space;
}

async function median(space) {
  const times = [];
  for (let sample = 0; sample < SAMPLES; sample += 1) {
    const start = performance.now();
    await grantMemory(store.memories, { space, familiar: "cody", standing }, policy, words(sample, 300));
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[SAMPLES / 2];
}

try {
  const space = await fill(0);
  const alone = await median(space);
  for (let id = 1; id <= OTHERS; id += 1) await fill(id);
  const crowded = await median(space);
  console.log(`Choosing from ${ENTRIES} entries: ${alone.toFixed(1)} ms at the median (target: under 50)`);
  console.log(`Beside ${OTHERS * ENTRIES} of other repositories: ${(crowded / alone).toFixed(2)} times that`);
} finally {
  await store[Symbol.asyncDispose]();
  await folder[Symbol.asyncDispose]();
}
