import type { Store } from "../store/store.ts";

const METRICS = {
  queue_jobs: ["gauge", "Jobs in each queue, by state."],
  queue_oldest_seconds: ["gauge", "Age of the oldest job that is next in line."],
  stage_seconds: ["summary", "Time that runs spent in each stage."],
  workers: ["gauge", "Workers that were alive within the last minute."],
  worker_disk_free_bytes: ["gauge", "Free space in the data folder of each host's workers."],
  runs_total: [
    "counter",
    "Runs that have ended, by outcome. Work that was done but not pushed is unpublished.",
  ],
  tokens_total: ["counter", "Tokens that the gateway counted."],
  github_rate_limit_remaining: ["gauge", "Requests that an installation has left this hour, as last seen."],
};

/**
 * Renders the metrics in Prometheus's text format. They come from the store, so every web process reports the same
 * totals for all workers.
 */
export async function renderMetrics({ queues, metrics, workers }: Store): Promise<string> {
  const [surveys, stored, alive] = await Promise.all([queues.survey(), metrics.read(), workers.alive()]);
  // Where a host has several workers, the one with the least space counts.
  const disks = new Map(
    alive.sort((a, b) => b.freeBytes - a.freeBytes).map(({ host, freeBytes }) => [host, freeBytes]),
  );
  const lines = [
    `workers ${alive.length}`,
    ...[...disks].map(([host, bytes]) => `worker_disk_free_bytes{host=${JSON.stringify(host)}} ${bytes}`),
    ...surveys.flatMap(({ name, counts, oldestMs }) => [
      ...Object.entries(counts).map(
        ([state, jobs]) => `queue_jobs{queue="${name}",state="${state}"} ${jobs}`,
      ),
      `queue_oldest_seconds{queue="${name}"} ${oldestMs / 1000}`,
    ]),
    ...stored.map(([series, value]) => `${series} ${value}`).sort(),
  ];
  const families = Object.entries(METRICS).flatMap(([name, [type, help]]) => [
    `# HELP familiard_${name} ${help}`,
    `# TYPE familiard_${name} ${type}`,
    ...lines.filter((line) => line.startsWith(name)).map((line) => `familiard_${line}`),
  ]);
  return `${families.join("\n")}\n`;
}
