// Which files around a program belong to its installation, and so must be mounted with it.

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../host/folders.ts";

type Layout = {
  /** Says whether the folder above a program's `bin` is such an installation. */
  matches(root: string): boolean;
  /** What is mounted. The root itself never is: `pip.conf`, `settings.xml`, `gradle.properties` and `npmrc` lie there. */
  parts: string[];
  /** The programs whose name stands for all of `bin`, as `go` brings `gofmt`. */
  leaders?: RegExp;
  /** The variable that names the root. */
  variable?: string;
};

const PROGRAM_PARTS = ["bin", "lib", "lib64", "libexec", "include", "share"];

const has = (path: string) => (root: string) => existsSync(join(root, path));
const hasInLib = (pattern: RegExp) => (root: string) =>
  has("lib")(root) && readdirSync(join(root, "lib")).some((name) => pattern.test(name));

/** A layout with `leaders` that names the program is preferred, since conda puts several in one root. */
const LAYOUTS: Layout[] = [
  // A virtual environment, as pipx and `uv tool` make. Its `python` must not hide the real one.
  { matches: has("pyvenv.cfg"), parts: ["bin", "lib", "lib64", "pyvenv.cfg"] },
  {
    matches: has("pkg/tool"),
    parts: ["bin", "pkg", "src", "lib", "api", "misc", "go.env", "VERSION"],
    leaders: /^go$/,
  },
  {
    matches: has("bin/java"),
    parts: [
      ...["bin", "lib", "include", "jmods", "jre", "release"],
      ...["security", "logging.properties", "net.properties", "jaxp.properties"].map(
        (name) => `conf/${name}`,
      ),
    ],
    leaders: /^javac?$/,
    variable: "JAVA_HOME",
  },
  { matches: has("bin/m2.conf"), parts: ["bin", "boot", "lib", "conf/logging"] },
  { matches: hasInLib(/^gradle-launcher/), parts: ["bin", "lib"] },
  // Without its own npm and corepack, which would install beside it. The sandbox's run on this Node.
  { matches: has("include/node"), parts: ["bin/node", "include"], leaders: /^node$/ },
  { matches: has("bin/initdb"), parts: PROGRAM_PARTS, leaders: /^(postgres|pg_ctl|initdb)$/ },
  { matches: hasInLib(/^(python|pypy)\d/), parts: PROGRAM_PARTS, leaders: /^(python|pypy|pip)[\d.]*$/ },
  // Version managers name a folder after the version that it holds.
  { matches: (root) => /\d\.\d/.test(basename(root)), parts: PROGRAM_PARTS, leaders: /./ },
];

export type Installation = { mounts: string[]; bin?: string; env: Record<string, string> };

/** Takes a program's real path. One that is in no known layout has no installation, and is mounted alone. */
export function installationOf(program: string): Installation | undefined {
  const bin = dirname(program);
  const root = dirname(bin);
  if (basename(bin) !== "bin" || isSharedPrefix(root)) return undefined;

  const isLeader = ({ leaders }: Layout) => leaders?.test(basename(program)) ?? false;
  const matching = LAYOUTS.filter(({ matches }) => matches(root));
  const layout = matching.find((each) => !each.leaders || isLeader(each)) ?? matching.at(-1);
  if (!layout) return undefined;
  return {
    mounts: layout.parts.map((part) => join(root, part)).filter((path) => existsSync(path)),
    bin: isLeader(layout) ? bin : undefined,
    env: layout.variable && isLeader(layout) ? { [layout.variable]: root } : {},
  };
}

/** Whether mounting a path would show a whole home folder. */
export function holdsHome(path: string): boolean {
  const home = existsSync(homedir()) ? realpathSync(homedir()) : homedir();
  return isWithin(home, path) || /^\/(root|(home|Users)(\/[^/]+)?)$/.test(path);
}

/** Many programs install into these, and keep their data there too: `~/.local/share` has keyrings. */
function isSharedPrefix(root: string): boolean {
  return holdsHome(root) || basename(root) === ".local" || ["/usr", "/usr/local"].includes(root);
}
