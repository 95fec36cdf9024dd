export type Counts = { passed: number; failed: number; skipped: number };

/** A job of the repository's CI that is not run. `reason` is a sentence, which names the fix if there is one. */
export type NotRun = { name: string; reason: string };

/** What `auto` stands for in a repository, as people see it. */
export type PlanReport = {
  /** A hash of the plan, as it is before any job has run. */
  id: string;
  /** The commit of the baseline. Without one, the jobs have not been run. */
  commit?: string;
  jobs: {
    name: string;
    source: string;
    toolchains: string[];
    services: string[];
    setup: string[];
    checks: string[];
    result?: "passes" | "passes in part" | "fails";
    reason?: string;
    seconds?: number;
    /** Missing where no test runner is recognised. */
    tests?: Counts;
  }[];
  notRun: NotRun[];
  /** How the toolchains differ from those that the repository names. */
  notes: string[];
  /** A `familiars.yml` with the same commands. */
  policy: string;
};
