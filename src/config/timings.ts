/** How long familiard waits for things. Operators have no need to change these; tests shorten them. */
export const DEFAULT_TIMINGS = {
  /** How long a job's lock outlives its worker, and how often the queues look for jobs whose lock is gone. */
  jobLockMs: 15_000,
  stalledCheckMs: 5000,
  /** The wait after a job's first failure is twice this, and it doubles with each further one. */
  backoffMs: 250,
  /** How long a lease outlives its holder. GitHub gives up on a request, which may still be on its way, after 10 s. */
  leaseMs: 10_000,
  /** Most runs start within this time, and so need no comment that says that they wait. */
  noticeDelayMs: 2000,
  /** After this, a repository whose git is still busy counts as stalled, and its jobs make way for others. */
  gitPatienceMs: 5000,
  /** How long GitHub may take before a new token works, or before its reads show a write. */
  githubLagMs: 10_000,
  /** How often a server behind a webhook relay looks for the deliveries that it has missed. */
  relaySweepMs: 60_000,
  /** How often workers look for changed policy files, whose schedules may differ. 0 is never. */
  scheduleSweepMs: 10 * 60_000,
  /** How long a repository must have been out of its installation before its data is removed. */
  removedRepositoryMs: 7 * 24 * 60 * 60_000,
  /** Work on snapshots starts this long after a run has asked for it, so that it does not slow that run's start. */
  snapshotDelayMs: 3000,
  /** How long a service may take to become ready. */
  serviceReadyMs: 120_000,
  /** The first wait for a model's provider that is overloaded. It doubles with each refusal. */
  modelRetryMs: 1000,
  /** How long a model's provider may send nothing. A model can think for minutes before its first word. */
  modelIdleMs: 10 * 60_000,
};

export type Timings = typeof DEFAULT_TIMINGS;
