// Resident memory of `serve`: idle after its start, and idle again after 200 and 1,000 runs. Then Redis's, for each run.

import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { LOGIN, reportTarget, residentMb, until, withRig } from "./rig.mjs";

const BATCHES = 5;
const BATCH = 200;
/** V8 hands memory back when it has been idle for a while, and at the latest after 100 s. */
const SETTLE_SECONDS = 130;

await withRig({ config: { concurrency: 2 } }, async ({ env, serve, addRepository, isIdle }) => {
  const child = await serve();
  const report = async (when) => {
    const samples = [];
    while (samples.length < SETTLE_SECONDS) samples.push(await sleep(1000).then(() => residentMb(child)));
    console.log(
      `${when}: ${samples[0].toFixed(0)} MB at once, and ${samples.at(-1).toFixed(0)} MB when idle.`,
    );
    return samples.at(-1);
  };
  const idle = [await report("After the start")];
  for (let batch = 1; batch <= BATCHES; batch += 1) {
    const { repo, alice } = await addRepository(`app-${batch}`);
    for (let count = 0; count < BATCH; count += 1)
      await alice.openIssue({ title: "Bug", assignees: [LOGIN] });
    await until(() => repo.issues.length === 2 * BATCH, 600_000);
    await until(isIdle);
    if (batch === 1 || batch === BATCHES) idle.push(await report(`After ${batch * BATCH} runs`));
  }
  reportTarget("under 150 MB when idle", Math.max(...idle) < 150);

  const redis = new Redis(env.REDIS_URL);
  const bytes = Number(/used_memory:(\d+)/.exec(await redis.info("memory"))[1]);
  console.log(`Redis: ${(bytes / 1024 / (BATCHES * BATCH)).toFixed(1)} KB a run.`);
  redis.disconnect();
});
