// Resident memory of `serve`: idle after its start, and idle again after each 200 of 1,000 runs. Then Redis's, for each run.

import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { LOGIN, residentMb, until, withRig } from "./rig.mjs";

const BATCHES = 5;
const BATCH = 200;

/** V8 hands memory back once it has been idle for a while. */
const SETTLE_MS = 30_000;

await withRig({ config: { concurrency: 2 } }, async ({ env, serve, addRepository, isIdle }) => {
  const child = await serve();
  await sleep(SETTLE_MS);
  console.log(`Idle: ${(await residentMb(child)).toFixed(0)} MB.`);

  for (let batch = 1; batch <= BATCHES; batch += 1) {
    const { repo, alice } = await addRepository(`app-${batch}`);
    for (let count = 0; count < BATCH; count += 1)
      await alice.openIssue({ title: "Bug", assignees: [LOGIN] });
    await until(() => repo.issues.length === 2 * BATCH, 600_000);
    await until(isIdle);
    await sleep(SETTLE_MS);
    console.log(`After ${batch * BATCH} runs: ${(await residentMb(child)).toFixed(0)} MB.`);
  }

  const redis = new Redis(env.REDIS_URL);
  const bytes = Number(/used_memory:(\d+)/.exec(await redis.info("memory"))[1]);
  console.log(`Redis: ${(bytes / 1024 / (BATCHES * BATCH)).toFixed(1)} KB a run.`);
  redis.disconnect();
});
