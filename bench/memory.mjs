// How long it takes to choose one run's memory from 1,000 entries: alone, and beside 100 other repositories.

import { tmpdir } from "node:os";
import { scratchFolder } from "../dist/host/folders.js";
import { createLog } from "../dist/host/log.js";
import { grantMemory } from "../dist/memory/access.js";
import { mergeLayers } from "../dist/policy/merge.js";
import { systemStamp } from "../dist/store/memory-records.js";
import { openStore } from "../dist/store/store.js";
import { reportTarget } from "./rig.mjs";

const ENTRIES = 1000;
const OTHERS = 100;
const SAMPLES = 200;

const folder = await scratchFolder(tmpdir());
const open = (name) => openStore({ dataDir: `${folder.path}/${name}`, log: createLog("error", String) });
const [alone, crowded] = [await open("alone"), await open("crowded")];
const { policy } = mergeLayers([{ level: "operator", name: "", block: { memory: { enabled: true } } }], []);
const standing = { trust: "maintainer", isFork: false, isPrivate: true, hasOutsiderText: false };
const words = (seed, count) =>
  Array.from({ length: count }, (_, index) => `word${(seed * 31 + index * 97) % 5000}`).join(" ");

async function fill(store, id) {
  const space = await store.memories.namespaceOf({ id, installationId: 1, owner: "acme", name: `app${id}` });
  const stamp = systemStamp();
  const entries = Array.from({ length: ENTRIES }, (_, index) => ({
    id: `m-${index.toString(16).padStart(10, "0")}`,
    key: `repo/acme/app${id}/notes/${index}`,
    text: words(index, 40),
    proposed: stamp,
    approved: stamp,
    expiresAt: null,
  }));
  await store.memories.change([space], () => ({
    contents: [{ namespace: space, entries, denials: [] }],
    events: [],
  }));
  return space;
}

async function timeOn(store, space, task) {
  const start = performance.now();
  await grantMemory(store.memories, { namespace: space, familiar: "cody", runTrust: standing }, policy, {
    id: "run",
    text: task,
  });
  return performance.now() - start;
}

try {
  const space = await fill(alone, 0);
  for (let id = 0; id <= OTHERS; id += 1) await fill(crowded, id);

  // In turns, so that both meet the same noise.
  const times = [[], []];
  for (let sample = 0; sample < SAMPLES; sample += 1)
    for (const [index, store] of [alone, crowded].entries())
      times[index].push(await timeOn(store, space, words(sample, 300)));
  const [first, second] = times.map((each) => each.sort((a, b) => a - b)[SAMPLES / 2]);
  console.log(`Choosing from ${ENTRIES} entries: ${first.toFixed(1)} ms at the median`);
  reportTarget("under 50 ms", first < 50);
  console.log(`Beside ${OTHERS * ENTRIES} of other repositories: ${(second / first).toFixed(2)} times that`);
} finally {
  for (const resource of [alone, crowded, folder]) await resource[Symbol.asyncDispose]();
}
