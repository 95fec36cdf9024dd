// Runs every benchmark, or those that are named: npm run bench -- intake gateway

import { spawnSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { fileURLToPath } from "node:url";

const ALL = [
  "intake",
  "latency",
  "evidence",
  "eval",
  "gateway",
  "scaling",
  "waiting",
  "footprint",
  "dashboard",
  "memory",
  "markdown",
];
const named = process.argv.slice(2);

console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node.js ${process.version}`);
for (const name of named.length > 0 ? named : ALL) {
  console.log(`\n${name}`);
  const { status } = spawnSync(process.execPath, [fileURLToPath(new URL(`${name}.mjs`, import.meta.url))], {
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
