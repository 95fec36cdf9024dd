import { type Role, startService } from "../app.ts";
import { parseEnvironment, readVariables } from "../config/environment.ts";
import { millisecondsOf } from "../config/policy.ts";
import type { Timings } from "../config/timings.ts";
import { shareCertificates } from "../git/certificates.ts";
import { withDeadline } from "../host/timers.ts";
import { filesForServer, requireConfig } from "./operator-files.ts";
import { waitForStopSignal } from "./signals.ts";

/** A clean stop needs Redis, and is given up after this long. Unfinished work is picked up after the next start. */
const STOP_DEADLINE_MS = 20_000;

export async function serve(options: { config?: string; role?: Role; timings?: Timings }): Promise<void> {
  const { role, timings } = options;
  const files = await filesForServer(options.config);
  const config = await requireConfig(files);
  const env = parseEnvironment(await readVariables(files.envFile, config), config, {
    runsHarnesses: role !== "web",
  });
  if (role !== "web") await shareCertificates(env.FAMILIARD_DATA_DIR);
  const service = await startService({ config, env, role, timings });
  const stopped = waitForStopSignal();

  const familiars = config.familiars.map(({ id }) => id);
  service.log.info({ role, familiars, webhooks: service.webhookUrl, dashboard: service.url }, "Ready");
  const signal = await stopped;
  service.log.info({ signal }, "Stopping");
  // Only SIGTERM waits for runs to finish. Someone who presses Ctrl-C does not want to wait.
  if (signal === "SIGTERM")
    await withDeadline(millisecondsOf(config.drain), service.drain()).catch(() =>
      service.log.warn("Runs are still under way, and will start again"),
    );
  await withDeadline(STOP_DEADLINE_MS, Promise.resolve(service[Symbol.asyncDispose]())).catch((err) => {
    service.log.warn({ err }, "Stopped without finishing");
  });
}
