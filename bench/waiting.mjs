// Redis's commands a second while one run works, with 500 others waiting for its slot and with none.

import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { LOGIN, reportTarget, until, withRig } from "./rig.mjs";

const WAITING = 500;
const WINDOW_MS = 30_000;
const TARGET = 3;

const config = { policy: { limits: { concurrent_runs: 1, runs_per_day: 100_000 } } };

await withRig({ harness: "sleep 1500", config }, async ({ env, serve, addRepository }) => {
  const { repo, alice } = await addRepository("app");
  await serve();
  const redis = new Redis(env.REDIS_URL);
  const figure = async (section, name) =>
    Number(new RegExp(`${name}:(\\d+)`).exec(await redis.info(section))[1]);
  const measure = async () => {
    // Until each thread has its status comment.
    await until(() => repo.issues.every(({ comments }) => comments.length > 0), 10 * 60_000);
    await sleep(12_000);
    const read = () =>
      Promise.all([figure("stats", "total_commands_processed"), figure("persistence", "aof_current_size")]);
    const [before, after] = [await read(), await sleep(WINDOW_MS).then(read)];
    return after.map((value, index) => ((value - before[index]) * 1000) / WINDOW_MS);
  };

  await alice.openIssue({ title: "Long", assignees: [LOGIN] });
  const [alone, aloneBytes] = await measure();
  for (let count = 0; count < WAITING; count += 1)
    await alice.openIssue({ title: "Waits", assignees: [LOGIN] });
  const [crowded, crowdedBytes] = await measure();
  redis.disconnect();

  console.log(
    `None waiting: ${alone.toFixed(1)} commands and ${aloneBytes.toFixed(0)} bytes of log a second.`,
  );
  console.log(
    `${WAITING} waiting: ${crowded.toFixed(1)} commands and ${crowdedBytes.toFixed(0)} bytes of log a second.`,
  );
  reportTarget(
    `at most ${TARGET} times the commands (${(crowded / alone).toFixed(2)})`,
    crowded <= TARGET * alone,
  );
});
