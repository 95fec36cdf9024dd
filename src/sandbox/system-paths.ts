import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { isWithin } from "../host/folders.ts";

const PROGRAMS = ["bin", "sbin", "lib", "lib32", "lib64", "libx32"];

/** What programs need of `/etc`. The rest of it holds the host's accounts, keys and addresses. */
const SETTINGS = /^(alternatives|ld\.so\..*|fonts|protocols|services|os-release|java-.*|python3.*|perl)$/;

/** The system's programs, as every sandbox sees them. */
export function systemPaths(): { mounts: string[]; links: { path: string; target: string }[] } {
  const candidates = [
    ...PROGRAMS.map((name) => `/${name}`),
    ...[...PROGRAMS, "libexec", "include", "share", "local"].map((name) => `/usr/${name}`),
    ...readdirSync("/etc").flatMap((name) => (SETTINGS.test(name) ? `/etc/${name}` : [])),
    "/etc/ssl/certs",
  ];
  const present = candidates.filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  const isLink = (path: string) => lstatSync(path).isSymbolicLink();
  return {
    mounts: present.filter((path) => !isLink(path)),
    links: present.filter(isLink).map((path) => ({ path, target: readlinkSync(path) })),
  };
}

/** The paths that are not already shown by one of `shown`, or by one another. */
export function withoutCovered(paths: string[], shown: string[]): string[] {
  const unique = [...new Set(paths)];
  return unique.filter(
    (path) =>
      ![...shown, ...unique.filter((other) => other !== path)].some((folder) => isWithin(path, folder)),
  );
}
