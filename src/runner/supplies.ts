import type { Deps } from "../deps.ts";
import { githubSources } from "../environment/git/github-sources.ts";
import { gatherSupplies } from "../environment/git/supplies.ts";
import { releasedBy } from "../host/disposal.ts";
import type { Request } from "../run/request.ts";
import { commitsOf, type RunContext, readerOf } from "./context.ts";

type Context = Pick<RunContext, "effective" | "handles" | "target" | "dirs" | "signal">;

/** Starts to fetch a run's submodules, LFS objects and `read_repos`. Disposal stops that. */
export function startSupplies(run: Request, context: Context, deps: Deps<"github" | "mirrors">) {
  const { effective, dirs } = context;
  const stop = new AbortController();
  const signal = AbortSignal.any([context.signal, stop.signal]);
  const commits = commitsOf(context);
  const reader = readerOf(run, context);
  const { policy, operatorHosts } = effective;

  const supplies = githubSources(
    { ...reader, mirror: commits.source, policy, operatorHosts, signal },
    deps,
  ).then((sources) => gatherSupplies(commits, { sources, folder: dirs.folder, signal }));
  const settled = supplies.catch(() => {});
  return releasedBy({ supplies }, () => {
    stop.abort();
    return settled;
  });
}
