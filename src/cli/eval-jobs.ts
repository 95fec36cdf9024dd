// Makes the jobs with which `familiard eval` replays a clone's history on this machine.

import { policyBlock } from "../config/policy.ts";
import { parseYaml } from "../config/yaml-file.ts";
import { type JobRequest, Replays } from "../eval/replays.ts";
import type { LocalRepository } from "../git/local-repository.ts";
import { readFiles } from "../git/trees.ts";
import { globalLayer } from "../policy/layers.ts";
import { type Layer, mergeLayers } from "../policy/merge.ts";
import { POLICY_PATHS } from "../policy/policy-file.ts";
import type { LocalContext } from "./local-context.ts";
import { checkJob, namedRepoOf, terminalJob, workingTreeLayer } from "./terminal-job.ts";

/** `policy` is that of a commit which has none of its own. */
export async function openReplays(
  repository: LocalRepository,
  local: LocalContext,
  { verbose }: { verbose?: boolean },
) {
  const { config, folder, signal } = local;
  const [backend, tools] = [await local.startBackend(), await local.findTools()];
  // Today's instructions may tell of the changes that are replayed.
  const today = (await workingTreeLayer(repository)).map((layer) => ({
    ...layer,
    block: { ...layer.block, instructions: undefined },
  }));

  async function makeJob({ source, base, folder, text, familiar }: JobRequest) {
    const layers = (await layerAt(source, base)) ?? today;
    const past = { ...repository, source, head: base, branches: new Set([repository.branch]), layers };
    const context = {
      ...local,
      folder,
      familiar: familiar ?? local.familiar,
      startBackend: async () => backend,
      findTools: async () => tools,
    };
    const { job, host } = familiar
      ? await terminalJob(text, past, context)
      : await checkJob(base, past, context);
    return { job, host: verbose ? host : { ...host, emit() {} } };
  }

  const { source, branch } = repository;
  const { name } = namedRepoOf(repository, local);
  return {
    replays: new Replays({
      source,
      name,
      branch,
      folder,
      signal,
      makeJob,
      snapshotsMb: config.cache.disk_mb,
    }),
    policy: mergeLayers([globalLayer(config), ...today], config.locked).policy,
  };
}

async function layerAt(source: string, commit: string): Promise<Layer[] | undefined> {
  const [[name, text] = []] = await readFiles(source, commit, [...POLICY_PATHS]);
  if (name === undefined || text === undefined) return undefined;
  return [{ level: "repository", name, block: parseYaml(policyBlock, text, name) }];
}
