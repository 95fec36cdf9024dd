import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, resolve } from "node:path";

const PROGRAM_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64", "libx32"];

/** The parts of `/etc` that programs need. The rest holds the host's accounts, keys and addresses. */
const ETC_ALLOWLIST =
  /^(alternatives|ld\.so\..*|fonts|protocols|services|os-release|java-.*|python3.*|perl)$/;

const LOCAL = "/usr/local";

/** The parts of it that hold settings and data, such as npm's global `npmrc` with its tokens. */
const LOCAL_SETTINGS = /^(etc|var|src|\..*)$/;

/** The host's system folders that bubblewrap mounts, and the symbolic links among them, such as `/bin` to `usr/bin`. */
export function systemPaths(): { mounts: string[]; links: { path: string; target: string }[] } {
  const candidates = [
    ...PROGRAM_FOLDERS.map((name) => `/${name}`),
    ...[...PROGRAM_FOLDERS, "libexec", "include", "share"].map((name) => `/usr/${name}`),
    ...(existsSync(LOCAL) ? readdirSync(LOCAL) : []).flatMap((name) =>
      LOCAL_SETTINGS.test(name) ? [] : `${LOCAL}/${name}`,
    ),
    ...readdirSync("/etc").flatMap((name) => (ETC_ALLOWLIST.test(name) ? `/etc/${name}` : [])),
    "/etc/ssl/certs",
  ];
  const present = candidates.filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  const isLink = (path: string) => lstatSync(path).isSymbolicLink();
  return {
    mounts: present.filter((path) => !isLink(path)),
    links: present.filter(isLink).map((path) => ({ path, target: readlinkSync(path) })),
  };
}

/** Drops each path that lies inside one of `mounted`, or inside another of `paths`. */
export function withoutCovered(paths: string[], mounted: string[]): string[] {
  const unique = [...new Set(paths)];
  // Every start of a sandbox comes here, so this looks each path's folders up, and does not compare all pairs.
  const folders = new Set([...mounted, ...unique].map((path) => resolve(path)));
  const isMounted = new Set(mounted.map((path) => resolve(path)));
  const hasCoveredParent = (path: string): boolean =>
    path !== dirname(path) && (folders.has(dirname(path)) || hasCoveredParent(dirname(path)));
  return unique.filter((path) => !isMounted.has(resolve(path)) && !hasCoveredParent(resolve(path)));
}
