// The host of a run on the server. Checkpoints go to Redis, and bundles to the blob store.

import { openAsBlob } from "node:fs";
import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Deps } from "../deps.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { involvesOutsider } from "../run/access.ts";
import type { Candidate, Checkpoint } from "../run/checkpoint.ts";
import { Interrupted, isRedisFull, isRedisReadOnly } from "../run/errors.ts";
import type { Source, Target } from "../run/inputs.ts";
import type { WorkerEvent } from "../run/lifecycle.ts";
import { inboxKeyOf } from "../run/origin.ts";
import type { ActiveRun } from "../run/run.ts";
import { BlobStoreUnavailable } from "../store/blobs/blobs.ts";
import { inboxTopic } from "../store/notifications.ts";
import { redactData } from "../text/redactor.ts";
import { type Host, newBundlePath, type Resources } from "./host.ts";
import type { Reporter } from "./reporter.ts";

const MAX_PAUSE_MS = 30_000;

type Options = Pick<Resources, "dirs" | "source" | "dependencies"> & {
  target: Target;
  reporter: Reporter;
  signal: AbortSignal;
  /** The commit that a bundle builds on, and its branch. */
  baseOf(bundle: string, target?: Target): Promise<Omit<Candidate, "bundle">>;
  /** Where the work goes if its harness says that it is to be a pull request of its own. */
  separateTarget(): Promise<Target | undefined>;
  /** Applied before each save, since saved work is published as it is if the run then fails. */
  beforeSave?(checkpoint: Checkpoint): Promise<Checkpoint>;
};

export async function serverHost(run: ActiveRun, options: Options, deps: Deps) {
  const { config, env, store, tools, toolchains, timings, redact } = deps;
  const { dirs, source, dependencies, target, reporter, signal } = options;
  const paths = new Map<string, string>();

  /** Finished work waits for as long as a store is down, full or failing over. */
  async function patiently<T>(write: () => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries += 1) {
      try {
        return await write();
      } catch (err) {
        const lacksRoom = err instanceof BlobStoreUnavailable || isRedisFull(err);
        if (!lacksRoom && !isRedisReadOnly(err)) throw err;
        deps.log.warn({ run: run.id, err }, "Finished work waits to be stored");
        if (tries === 1 && lacksRoom)
          await reporter.announce({ kind: "cannot store", isRedisFull: isRedisFull(err) });
      }
      await sleep(Math.min(2 * tries * timings.backoffMs, MAX_PAUSE_MS), undefined, { signal });
    }
  }

  async function record(event: WorkerEvent): Promise<void> {
    const applied = await patiently(() => store.runs.applyAs(run, event));
    if (!applied) throw new Interrupted("Another worker has taken the run over.");
  }

  // Text that reaches a harness after its start is stored as a source first, so that the gate knows of it whatever happens next.
  const addSource = (source: Source) => record({ type: "read", source: redactData(source, redact) });

  const host: Host = {
    ...{ dirs, source, dependencies, tools, toolchains, timings },
    skillsFolder: config.skills,
    snapshots: config.cache.disk_mb > 0 ? deps.snapshots : undefined,
    tokens: env.tokens,
    findHarness: deps.findHarness,
    emit: reporter.emit,
    // The branch may have moved again since a rebase was saved.
    saved:
      run.checkpoint?.flow === "rebase"
        ? { ...run.checkpoint, stage: "moved" }
        : (run.checkpoint ?? undefined),
    spent: await store.spending.ofRun(run.id),
    recordUsage: (familiar, usage) => store.spending.record({ ...run, familiar }, usage),

    async save(checkpoint) {
      // The names of branches are not redacted, since they must still name them.
      const { candidate, ...rest } = (await options.beforeSave?.(checkpoint)) ?? checkpoint;
      // A candidate that a rebase could not move stays on its old target.
      const hasMoved = rest.flow === "rebase" && candidate?.bundle !== run.checkpoint?.candidate?.bundle;
      const separate = rest.outcome.separate && candidate ? await options.separateTarget() : undefined;
      // Only a new pull request can be for another base, so that was not looked for when the bundle was stored.
      const base =
        candidate && separate && (await options.baseOf(await host.fetchBundle(candidate), separate));
      await record({
        type: "saved",
        checkpoint: { ...redactData(rest, redact), candidate: candidate && { ...candidate, ...base } },
        target: hasMoved ? target : separate,
      });
    },

    async storeBundle(path) {
      const bundle = await patiently(async () => store.blobs.put(run.id, await openAsBlob(path)));
      paths.set(bundle, path);
      return { ...(await options.baseOf(path)), bundle };
    },

    storePicture: (_, bytes) => patiently(() => store.blobs.put(run.id, new Blob([bytes]))),

    async fetchBundle({ bundle }) {
      const path = paths.get(bundle) ?? newBundlePath(dirs);
      if (!paths.has(bundle)) await writeFile(path, store.blobs.read(bundle));
      paths.set(bundle, path);
      return path;
    },

    async listen(onMessage) {
      const { inboxes, notifications, runs } = store;
      const key = inboxKeyOf(run);
      await using resources = new AsyncDisposableStack();
      let isListening = true;
      // If this fails, messages are only delayed: a message that no harness hears becomes the next request.
      await inboxes.setListening(run, true).catch(() => {});
      resources.defer(async () => {
        isListening = false;
        const stop = async () => (await runs.isCurrent(run)) && inboxes.setListening(run, false);
        await stop().catch(() => {});
      });

      const deliver = async () => {
        for (const { id, actor, access, task } of (await inboxes.get(key)).steering ?? []) {
          await addSource({ what: `A later message (${id})`, author: actor, trust: access.trust });
          if (isListening) onMessage({ id, actor, words: task.words });
        }
      };
      resources.use(await notifications.watch(inboxTopic(key), deliver));
      return transferResources(resources, {});
    },

    saveReport(report) {
      // An outsider's run is given less, so its baseline may not be the usual one.
      if (involvesOutsider({ trust: run.access.trust, isFork: target.isFork ?? false })) return;
      store.planReports.set(String(run.repository.id), redactData(report, redact)).catch(() => {});
    },

    async onToolCall({ name, trusted }) {
      if (!trusted)
        await addSource({ what: "A tool's result", author: `MCP server ${name}`, trust: "external" });
    },
  };
  return { host, record };
}
