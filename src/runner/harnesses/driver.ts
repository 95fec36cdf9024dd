import type { Brief } from "../../brief/brief.ts";
import type { ModelApi } from "../../config/schema.ts";
import { failure, type Verdict } from "../../store/run.ts";
import type { Exit } from "../sandbox/process.ts";
import type { Folders } from "../sandbox/sandbox.ts";

/** Our adapter for one harness. */
export type Driver = {
  /** The only model API that the harness speaks. Without one, it takes either, or no model at all. */
  api?: ModelApi;
  /** What to tell an operator who does not have the program. */
  installHint: string;
  start(session: { brief: Brief; inside: Folders; model?: { name: string; baseUrl: string } }): Launch;
};

/** One start of a harness. */
export type Launch = {
  /** They follow the harness's command. */
  args: string[];
  stdin?: string;
  onLine?(line: string): void;
  /** What the harness says about its run. `readOut` reads a file that it left in `/out`. */
  conclude(exit: Exit, readOut: (name: string) => Promise<string | undefined>): Promise<Claim>;
};

/** With `mayRetry`, the cause lies outside the task, so another start could do better. `memoryUsed` is unchecked. */
export type Claim = Verdict & { mayRetry?: boolean; memoryUsed?: unknown };

export function crash({ code, signal, output }: Exit): Claim {
  if (signal) return { ...failure(`The harness was killed by ${signal}.`, output), mayRetry: true };
  return failure(`The harness exited with code ${code}.`, output);
}
