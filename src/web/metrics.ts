import type { Store } from "../store/store.ts";

const METRICS = {
  queue_jobs: ["gauge", "Jobs in each queue, by state."],
  queue_oldest_seconds: ["gauge", "Age of the oldest job that is next in line."],
  stage_seconds: ["summary", "Time that runs spent in each stage."],
  runs_total: ["counter", "Runs that have ended, by outcome."],
  tokens_total: ["counter", "Tokens that the gateway counted."],
  github_rate_limit_remaining: ["gauge", "Requests that an installation has left this hour, as last seen."],
};

/**
 * Renders the metrics in Prometheus's text format. They come from the store, so every web process reports the same
 * totals for all workers.
 */
export async function renderMetrics({ queues, metrics }: Store): Promise<string> {
  const [surveys, stored] = await Promise.all([queues.survey(), metrics.read()]);
  const lines = [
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
