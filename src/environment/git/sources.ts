import type { Download } from "../../git/lfs-client.ts";
import type { LfsObject } from "../../git/lfs-pointers.ts";
import type { Submodule } from "../../git/survey.ts";

/** A repository from which a run may have commits and LFS objects. */
export type Source = {
  /** Tells it from every other. What was cached from one source is never given out as another's. */
  id: string;
  /** Fetches one commit, without its history, into the empty bare repository `cwd`. */
  fetchCommit(cwd: string, commit: string, signal: AbortSignal): Promise<void>;
  downloads(objects: LfsObject[], signal: AbortSignal): AsyncIterable<[LfsObject, Download][]>;
  /** Where one of its submodules comes from, or why this run may not have it. */
  locate(submodule: Submodule): Promise<Source | { refusal: string }>;
};

/** A repository of `read_repos`. `mirror` is its up-to-date bare copy. */
export type ReadableRepo = { fullName: string; mirror: string; site: URL };

/** All that one run may fetch. */
export type Sources = {
  own: Source;
  readable: ReadableRepo[];
  /** For the thread: why something in `read_repos` is not among `readable`. */
  notes: string[];
  /** Differs between two runs of a repository whenever one may fetch what the other may not. */
  key: string;
  /** The folder with what earlier runs of the repository fetched. */
  cache?: string;
  /** What only a stranger's commit needs is not cached, so that it cannot fill the disk. */
  involvesOutsider?: boolean;
};
