// Runs a minute on 1, 2 and 4 workers, each with one run at a time, when the harness waits 2 s and changes a file.

import { cpus } from "node:os";
import { LOGIN, reportTarget, until, withRig } from "./rig.mjs";

const RUNS_EACH = 10;
/** The share of one worker's rate that each of several must reach. */
const MIN_EFFICIENCY = 0.75;

const cpuTimes = () =>
  cpus().reduce(
    ([idle, all], { times }) => [idle + times.idle, all + Object.values(times).reduce((a, b) => a + b)],
    [0, 0],
  );

let alone = 0;
for (const workers of [1, 2, 4]) {
  await withRig(
    { harness: "sleep 2; echo x > x", config: { concurrency: 1 } },
    async ({ serve, addRepository }) => {
      await serve("web");
      for (let index = 0; index < workers; index += 1) await serve("worker", `worker-${index}`);
      const { repo, alice } = await addRepository("app");

      const [start, [idle, all]] = [Date.now(), cpuTimes()];
      const runs = RUNS_EACH * workers;
      for (let count = 0; count < runs; count += 1)
        await alice.openIssue({ title: "Bug", assignees: [LOGIN] });
      await until(() => repo.issues.filter(({ pull }) => pull).length === runs);

      const rate = runs / ((Date.now() - start) / 60_000);
      const busy = 1 - (cpuTimes()[0] - idle) / (cpuTimes()[1] - all);
      alone ||= rate;
      console.log(
        `${workers}: ${rate.toFixed(1)} runs a minute, ${(rate / alone).toFixed(2)} times one worker, with the cores ${Math.round(busy * 100)}% busy.`,
      );
      const leastRatio = MIN_EFFICIENCY * workers;
      if (workers > 1) reportTarget(`at least ${leastRatio} times one worker`, rate / alone >= leastRatio);
    },
  );
}
