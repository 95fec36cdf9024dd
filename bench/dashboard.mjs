// Each page of the dashboard with 100,000 stored runs, against the same with 100.

import { Redis } from "ioredis";
import { createLog } from "../dist/host/log.js";
import { FULL_ACCESS } from "../dist/run/access.js";
import { fromThread } from "../dist/run/origin.js";
import { momentAt } from "../dist/run/trigger.js";
import { transact } from "../dist/store/documents.js";
import { usageCommands } from "../dist/store/spending.js";
import { openStore } from "../dist/store/store.js";
import { median, reportTarget, withRig } from "./rig.mjs";

const PATHS = [
  ...["/", "/runs", "/runs?state=queued&familiar=cody", "/runs?repository=acme/app-0", "/runs?state=failed"],
  // A common word, two that never meet, and a number.
  ...["/runs?q=bug", "/runs?q=crash+slow", "/runs?q=77", "/runs/77"],
  ...["/usage", "/usage?familiar=cody&repository=acme/app-1", "/audit", "/audit?person=nobody"],
  ...["/memory", "/memory?q=nothing", "/policy?repository=acme/app-0"],
];
const DAY_MS = 86_400_000;

await withRig({}, async ({ env, folder, serve, addRepository }) => {
  const store = await openStore({ url: env.REDIS_URL, dataDir: folder, log: createLog("error", String) });
  const redis = new Redis(env.REDIS_URL);
  await addRepository("app-0");
  await serve("web");
  const url = `http://127.0.0.1:${env.PORT}`;
  const signIn = {
    method: "POST",
    body: new URLSearchParams({ token: env.FAMILIARD_ADMIN_TOKEN }),
    headers: { origin: url },
    redirect: "manual",
  };
  const cookie = (await fetch(`${url}/sign-in`, signIn)).headers.get("set-cookie").split(";")[0];

  let stored = 0;
  const addRun = async () => {
    const number = ++stored;
    const repo = {
      id: number % 1000,
      installationId: 1,
      owner: "acme",
      name: `app-${number % 1000}`,
      isPrivate: true,
    };
    const thread = {
      repo,
      kind: "issue",
      number,
      title: `Bug ${number}: ${number % 2 ? "crash" : "slow"} on start`,
      body: "x".repeat(2000),
      isOpen: true,
      author: null,
    };
    // Its usage falls on one of this month's days, so that each repository has some on every day.
    const daysAgo = Math.floor(number / 1000) % new Date().getUTCDate();
    const usage = { runs: 1, requests: 9, tokens: 9000, cost: 0.25, merged: 1, rounds: 2 };
    await transact(
      redis,
      usageCommands({ familiar: "cody", repository: repo }, usage, Date.now() - daysAgo * DAY_MS),
    );
    if (number <= 1000) await store.memories.namespaceOf(repo);
    await store.runs.ensure({
      id: `${number}`,
      familiar: "cody",
      actor: "alice",
      access: FULL_ACCESS,
      moment: momentAt(),
      ...fromThread(thread),
      task: { kind: "fix_issue", words: "" },
    });
  };

  const results = [];
  for (const runs of [100, 100_000]) {
    while (stored < runs) await Promise.all(Array.from({ length: 100 }, addRun));
    const medians = [];
    for (const path of PATHS) {
      const times = [];
      for (let count = 0; count < 21; count += 1) {
        const start = performance.now();
        const page = await (await fetch(url + path, { headers: { cookie } })).text();
        if (!page.includes("<h1>")) throw new Error(page);
        times.push(performance.now() - start);
      }
      medians.push(median(times));
    }
    results.push(medians);
  }
  const [withFew, withMany] = results;
  for (const [index, path] of PATHS.entries())
    console.log(
      `${path}: ${withMany[index].toFixed(1)} ms with 100,000 runs, and ${withFew[index].toFixed(1)} ms with 100.`,
    );
  reportTarget("each page in under 100 ms with 100,000 runs", Math.max(...withMany) < 100);
  redis.disconnect();
  await store[Symbol.asyncDispose]();
});
