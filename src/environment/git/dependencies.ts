// What git needs in a run's sandboxes besides the mirror. The host fetches it once for the run, and links it into each
// sandbox's read-only `tools` folder, under `git/`. A sandbox is shown no cache, only what its own run may read.

import { cut, inlineCode } from "../../text/markdown.ts";
import { fetchLinkedContent, type LinkedContent, type Missing } from "./linked-content.ts";
import type { ReadableRepo, Source, Sources } from "./sources.ts";

export type GitDependencies = {
  /** By commit: the run's start, and the mainline's. Never a harness's, whose text the host does not act on. */
  linked: Map<string, LinkedContent>;
  readable: ReadableRepo[];
  /** For a snapshot's key: what the mainline's `setup` can read. */
  key: string;
  /** For the thread. */
  notes: string[];
};

type Commits = { start: string; mainline: string };

const PATHS_NAMED = 10;
const REASONS_NAMED = 10;

/** `source` is the run's mirror, and `folder` is its own. */
export async function fetchGitDependencies(
  { source, start, mainline }: Commits & { source: string },
  { sources, folder, signal }: { sources: Sources; folder: string; signal: AbortSignal },
): Promise<GitDependencies> {
  const known = new Set([sources.own.id]);
  const ofMainline = await fetchLinkedContent(source, mainline, {
    sources: { ...sources, own: limited(sources.own, (id) => Boolean(known.add(id))) },
    ...{ folder, signal, mayCache: true },
  });
  // A stranger does not choose which servers the host's git talks to.
  const own = sources.involvesOutsider ? limited(sources.own, (id) => known.has(id)) : sources.own;
  const ofStart =
    start === mainline
      ? ofMainline
      : await fetchLinkedContent(source, start, {
          sources: { ...sources, own },
          folder,
          signal,
          mayCache: !sources.involvesOutsider,
        });
  return {
    linked: new Map([
      [mainline, ofMainline],
      [start, ofStart],
    ]),
    readable: sources.readable,
    // A `setup` that ran while something was missing is not reused once that is there.
    key: JSON.stringify([sources.key, ofMainline.missing.map(({ path }) => path).sort()]),
    notes: [...sources.notes, ...describeMissing(ofStart.missing)],
  };
}

/** A source whose submodules, at any depth, come only from the sources that `admit` accepts. */
function limited(source: Source, admit: (id: string) => boolean): Source {
  return {
    ...source,
    async locate(submodule) {
      const found = await source.locate(submodule);
      if ("refusal" in found) return found;
      const refusal =
        "on a fork or for an outsider, only the default branch's own submodule addresses are fetched";
      return admit(found.id) ? limited(found, admit) : { refusal };
    },
  };
}

export function linkedContentOf({
  dependencies,
  start,
  mainline,
}: Commits & { dependencies: GitDependencies }): LinkedContent[] {
  return [...new Set([start, mainline])].flatMap((commit) => dependencies.linked.get(commit) ?? []);
}

/** One sentence for each kind and reason. */
function describeMissing(missing: Missing[]): string[] {
  const groups = new Map<string, string[]>();
  for (const { kind, path, reason } of missing.toSorted((a, b) => a.path.localeCompare(b.path))) {
    const what = kind === "lfs" ? "Left as an LFS pointer" : "Left as an empty submodule";
    const heading = `${what}\0${reason}`;
    groups.set(heading, (groups.get(heading) ?? []).concat(path));
  }
  const sentences = Array.from(groups, ([heading, paths]) => {
    const [what, reason] = heading.split("\0");
    const named = paths.slice(0, PATHS_NAMED).map((path) => inlineCode(cut(path, 200)));
    const rest = paths.length > PATHS_NAMED ? ` and ${paths.length - PATHS_NAMED} more` : "";
    return `${what}: ${named.join(", ")}${rest}. The reason: ${reason}.`;
  });
  const more = sentences.length > REASONS_NAMED ? ["More could not be fetched, for other reasons."] : [];
  return [...sentences.slice(0, REASONS_NAMED), ...more];
}
