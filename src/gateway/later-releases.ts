// When history is replayed, a project's own later release has the answer. A dependency of its tests can bring that in, as pytest
// does for pluggy. So the gateway refuses it by its address.

/** `packages` are the names that a project is published under. `versions` are those that it had released, such as `1.2.0`. */
export type PastReleases = { repository: string; packages: string[]; versions: string[] };

/** Each gives a download's name and version. The first that matches counts. */
const DOWNLOADS = [
  // npm
  /\/(?<name>(?:@[^/]+\/)?[^/]+)\/-\/.+?-(?<version>\d+\.\d+\.\d+)[^/]*\.tgz$/,
  // Go
  /^(?<name>.+?)(?:\/v\d+)?\/@v\/v(?<version>[\d.]+)[^/]*\.zip$/,
  // cargo
  /\/(?<name>[^/]+)\/(?<version>\d[\d.]*)[^/]*\/download$/,
  // Python, Maven, Ruby, .NET, and cargo's file store
  /\/(?<name>[^/]+?)[-.](?<version>\d+(?:\.\d+)+)[^/]*\.(?:whl|tar\.gz|zip|jar|gem|nupkg|crate)$/,
];

const REPOSITORY =
  /\/(?<name>[^/]+?)(?:\.git)?\/(?:info\/refs$|git-upload-pack$|(?:archive|releases|tarball|zipball|tar\.gz|zip|raw)\/)/;

export function isLaterRelease({ pathname }: URL, past: PastReleases): boolean {
  // Go writes a capital letter as `!` and the small one.
  const path = pathname.replace(/%2f/gi, "/").replace(/%40/g, "@").replace(/!|%21/g, "");
  const source = REPOSITORY.exec(path)?.groups?.name;
  if (source !== undefined && fold(source) === fold(past.repository)) return true;

  const { name, version = "" } = DOWNLOADS.map((pattern) => pattern.exec(path)).find(Boolean)?.groups ?? {};
  if (name === undefined) return false;
  // Before a Go module's path comes that of its proxy.
  const isOwn = (own: string) =>
    fold(name) === fold(own) || (name.startsWith("/") && fold(name).endsWith(`/${fold(own)}`));
  return past.packages.some(isOwn) && !past.versions.map(shortest).includes(shortest(version));
}

function fold(name: string): string {
  return name.toLowerCase().replace(/[-_.]+/g, "-");
}

function shortest(version: string): string {
  return version.replace(/(\.0*)+$/, "");
}
