// Reading workflows takes the worker's one thread, and matrices and calls multiply a small file. So the work is counted.

import type { z } from "zod";
import type { Project } from "../project.ts";
import { readWorkflowFile } from "./schema.ts";

/** In characters of steps, over all combinations of all matrices. */
const FOR_ONE_WORKFLOW = 4_000_000;
const FOR_ALL = 12_000_000;

const COST_OF_A_CALL = 100;
const COST_OF_PARSING = 5;

/** No job of the workflow is used then. */
export class TooLarge extends Error {}

export class Budget {
  #left = FOR_ALL;
  #leftForWorkflow = 0;

  startWorkflow(): void {
    this.#leftForWorkflow = Math.min(this.#left, FOR_ONE_WORKFLOW);
  }

  spend(work: unknown, weight = 1): void {
    const cost = COST_OF_A_CALL + JSON.stringify(work).length * weight;
    this.#left -= cost;
    this.#leftForWorkflow -= cost;
    if (this.#leftForWorkflow < 0)
      throw new TooLarge("With its matrices and calls written out, it is too large to read.");
  }

  read<T>(schema: z.ZodType<T>, project: Project, path: string): T | undefined {
    this.spend(project.read(path), COST_OF_PARSING);
    return readWorkflowFile(schema, project, path);
  }
}
