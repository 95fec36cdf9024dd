// The runs page with 100,000 stored runs, against the same with 100.

import { createLog } from "../dist/host/log.js";
import { FULL_ACCESS } from "../dist/run/access.js";
import { fromThread } from "../dist/run/origin.js";
import { momentAt } from "../dist/run/trigger.js";
import { openStore } from "../dist/store/store.js";
import { median, reportTarget, withRig } from "./rig.mjs";

const PATHS = ["/", "/?state=queued&familiar=cody", "/?repository=acme/app-0", "/?state=failed"];

await withRig({}, async ({ env, folder, serve }) => {
  const store = await openStore({ url: env.REDIS_URL, dataDir: folder, log: createLog("error", String) });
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
  const addRun = () => {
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
      title: `Bug ${number}`,
      body: "x".repeat(2000),
      isOpen: true,
      author: null,
    };
    return store.runs.ensure({
      id: `${number}`,
      familiar: "cody",
      actor: "alice",
      access: FULL_ACCESS,
      moment: momentAt(),
      ...fromThread(thread),
      task: { kind: "fix_issue", words: "" },
    });
  };

  const slowest = [];
  for (const runs of [100, 100_000]) {
    while (stored < runs) await Promise.all(Array.from({ length: 100 }, addRun));
    const medians = [];
    for (const path of PATHS) {
      const times = [];
      for (let count = 0; count < 50; count += 1) {
        const start = performance.now();
        const page = await (await fetch(url + path, { headers: { cookie } })).text();
        if (!page.includes("<h1>Runs")) throw new Error(page);
        times.push(performance.now() - start);
      }
      medians.push(median(times));
    }
    slowest.push(Math.max(...medians));
    console.log(
      `${runs} runs: ${slowest.at(-1).toFixed(1)} ms at the median, for the slowest of ${PATHS.length} filters.`,
    );
  }
  const [withFew, withMany] = slowest;
  reportTarget("at most twice as slow with 100,000 runs", withMany <= 2 * withFew);
  await store[Symbol.asyncDispose]();
});
