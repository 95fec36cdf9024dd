// Turns the operator's `tools`, which are names of programs on the worker's PATH, into what a sandbox needs to run them.

import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { execa } from "execa";
import which from "which";
import type { Toolchain } from "../config/schema.ts";
import { findMountConflict } from "../harness/harness.ts";
import { locateProgram, startOf } from "../harness/program.ts";
import { messageOf } from "../host/errors.ts";
import { isWithin } from "../host/folders.ts";
import { systemPaths, withoutCovered } from "../sandbox/system-paths.ts";
import { holdsHome, installationOf } from "./installations.ts";

/** Those that `init` and a `familiard run` without configuration look for. */
export const COMMON_TOOLS = ["go", "cargo", "python3", "uv", "poetry", "java", "mvn", "gradle", "postgres"];

/** Every sandbox has these on its `PATH` already. */
const SYSTEM_BIN = /^(\/usr(\/local)?)?\/s?bin$/;

const RUSTUP_PROXIES = "rustup cargo rustc rustdoc rustfmt cargo-fmt cargo-clippy clippy-driver".split(" ");

/** What Debian's Maven needs from `/etc/maven`. Its `settings.xml` can hold passwords. */
const MAVEN_CONFIGURATION = ["/etc/maven/m2.conf", "/etc/maven/logging"];

/** Debian and Red Hat keep Postgres's server programs off `PATH`, in a folder for each version. */
const POSTGRES_FOLDERS = [
  { parent: "/usr/lib/postgresql", pattern: /^\d/ },
  { parent: "/usr", pattern: /^pgsql-\d/ },
];

/** Finds every tool, and merges what they need. An error tells the operator what to change. */
export async function findTools(names: string[], secretPaths: string[]): Promise<Toolchain> {
  const needsJava = names.some((name) => ["mvn", "gradle"].includes(name));
  const all = [...new Set([...names, ...(needsJava ? ["java"] : [])])];
  const tools = await Promise.all(all.map((name) => findTool(name, secretPaths)));
  // Of two that give the same variable or program, the first wins, as it does on PATH.
  const lastFirst = tools.toReversed();
  return {
    mounts: withoutCovered(
      tools.flatMap(({ mounts }) => mounts),
      [],
    ),
    path: [...new Set(tools.flatMap(({ path }) => path))],
    env: Object.fromEntries(lastFirst.flatMap(({ env }) => Object.entries(env))),
    programs: Object.fromEntries(lastFirst.flatMap(({ programs = {} }) => Object.entries(programs))),
  };
}

/** The common tools that this machine has, and that can be mounted. */
export async function installedTools(secretPaths: string[]): Promise<string[]> {
  const results = await Promise.allSettled(COMMON_TOOLS.map((name) => findTools([name], secretPaths)));
  return COMMON_TOOLS.filter((_, index) => results[index]?.status === "fulfilled");
}

async function findTool(name: string, secretPaths: string[]): Promise<Toolchain> {
  const configError = (problem: string) => new Error(`The tool ${name} ${problem}`);
  const found = await findOnHost(name);
  if (!found) throw configError("is not on PATH. Install it, or take it out of `tools`.");
  const tool = await describeTool(name, found).catch((error) => {
    throw configError(`is ${found}, which does not lead to a program: ${messageOf(error)}`);
  });

  const home = tool.mounts.find((path) => holdsHome(realpathSync(path)));
  if (home) throw configError(`needs ${home}, which holds a home folder. Install it in a folder of its own.`);
  const conflict = findMountConflict(tool.mounts, secretPaths);
  if (conflict) throw configError(conflict);

  const system = systemPaths();
  const systemRoots = [...system.mounts, ...system.links.map(({ path }) => path)];
  return { ...tool, mounts: withoutCovered(tool.mounts, systemRoots) };
}

async function findOnHost(name: string): Promise<string | null> {
  const { JAVA_HOME, PATH } = process.env;
  // Maven and Gradle prefer JAVA_HOME to PATH.
  const javaBin = name === "java" && JAVA_HOME ? [join(JAVA_HOME, "bin")] : [];
  return await which(name, { nothrow: true, path: [...javaBin, PATH, ...postgresBins()].join(":") });
}

/** The newest first. */
function postgresBins(): string[] {
  return POSTGRES_FOLDERS.filter(({ parent }) => existsSync(parent)).flatMap(({ parent, pattern }) =>
    readdirSync(parent)
      .filter((name) => pattern.test(name))
      .toSorted((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((name) => join(parent, name, "bin")),
  );
}

async function describeTool(name: string, found: string): Promise<Toolchain> {
  if (isRustupProxy(found)) return await describeRustup(dirname(found));
  const located = await locateProgram(found, []);
  if (!located) throw new Error("It is not executable.");
  // The sandbox has familiard's own Node anyway.
  if (located.path === "node") return { mounts: [], path: [], env: {} };

  const program = located.path;
  const installation = installationOf(program);
  const bin = installation?.bin;
  const isSystemProgram = [found, program].every((path) => isWithin(realpathSync(path), "/usr"));
  const isOnPath = bin ? existsSync(join(bin, name)) : isSystemProgram && SYSTEM_BIN.test(dirname(found));
  // CI lines say `python`, which Debian does not have.
  const needsAlias = name === "python3" && !existsSync(join(dirname(program), "python"));
  return {
    mounts: [
      ...located.mounts,
      ...(installation?.mounts ?? []),
      ...(await interpreterMounts(program)),
      ...(name === "mvn" && isSystemProgram ? MAVEN_CONFIGURATION.filter((path) => existsSync(path)) : []),
    ],
    path: bin ? [bin] : [],
    env: installation?.env ?? {},
    programs: { ...(!isOnPath && { [name]: program }), ...(needsAlias && { python: program }) },
  };
}

/** A script that pip or pipx installed names its Python by a full path. */
async function interpreterMounts(script: string): Promise<string[]> {
  const interpreter = /^#! *(\/\S+)/.exec(await startOf(script))?.[1];
  if (!interpreter || !existsSync(interpreter)) return [];
  const real = realpathSync(interpreter);
  return installationOf(real)?.mounts ?? [real];
}

/** rustup installs itself under each program's name, as a symbolic or a hard link. */
function isRustupProxy(path: string): boolean {
  const [program, rustup] = [path, join(dirname(path), "rustup")].map((each) =>
    statSync(each, { throwIfNoEntry: false }),
  );
  return RUSTUP_PROXIES.includes(basename(path)) && program?.ino === rustup?.ino && rustup !== undefined;
}

/** Keeps the proxies, so that `rust-toolchain.toml` is obeyed. The folder above them has `credentials.toml`. */
async function describeRustup(bin: string): Promise<Toolchain> {
  const home = (await execa(join(bin, "rustup"), ["show", "home"])).stdout.trim();
  const paths = [
    ...RUSTUP_PROXIES.map((name) => join(bin, name)),
    // rustup fails when it cannot create one of its folders.
    ...["toolchains", "settings.toml", "update-hashes", "downloads", "tmp"].map((name) => join(home, name)),
  ];
  return {
    mounts: paths.filter((path) => existsSync(path)),
    path: SYSTEM_BIN.test(bin) ? [] : [bin],
    env: { RUSTUP_HOME: home },
  };
}
