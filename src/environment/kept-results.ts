// Each test's result on commits of the mainline, so that a check of the work need not run its base too. They lie in a
// snapshot, and go with it.

import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { JobResult, JobRun } from "./baseline.ts";
import type { CiJob } from "./ci-job.ts";

const MAX_FILES = 300;

/** With `isRepeat`, it is of a second run, which had only the network that work has. */
export type KeptResult = JobResult & { isRepeat?: boolean };

export class KeptResults {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  get(job: CiJob, commit: string): Promise<KeptResult | undefined> {
    return readFile(this.#pathOf(job, commit), "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
  }

  async put(job: CiJob, commit: string, result: KeptResult): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    if ((await readdir(this.folder)).length >= MAX_FILES) return;
    const partial = join(this.folder, crypto.randomUUID());
    await writeFile(partial, JSON.stringify(result));
    await rename(partial, this.#pathOf(job, commit));
  }

  #pathOf(job: CiJob, commit: string): string {
    return join(
      this.folder,
      `${commit}-${createHash("sha256").update(JSON.stringify(job)).digest("hex").slice(0, 16)}.json`,
    );
  }
}

/** Every run reads a snapshot's description, so that only counts the tests. */
export function withoutTests({ job, result }: JobRun): JobRun {
  const steps = result.steps.map((step) => ({
    ...step,
    report: step.report && { ...step.report, tests: [] },
  }));
  return { job, result: { ...result, steps } };
}
