// The toolchains that one machine has installed, for all repositories. On disk:
//
//   NAME-ID/env/        a conda prefix. Its path is written into its files, so sandboxes mount it where it is
//   NAME-ID/tool.json   what it is, written last. Its time of modification is that of its last use

import { chmod, chown, mkdir, readdir, readFile, stat, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import which from "which";
import { z } from "zod";
import { KeyedMutex } from "../../host/concurrency.ts";
import { removeTree } from "../../host/folders.ts";
import { runProgram } from "../../host/programs.ts";
import { parseJson } from "../../text/json.ts";

const HOUR_MS = 60 * 60_000;
/** One that was used this recently may be in use still, also by another process, so it is never removed. */
const IN_USE_MS = 3 * HOUR_MS;

export const MICROMAMBA_HINT =
  "Install micromamba, as https://mamba.readthedocs.io describes, and put it on the worker's PATH.";

/** `askedFor` is the range for which it was installed. It may not be in that range, if conda-forge had nothing that is. */
const description = z.object({
  name: z.string(),
  version: z.string(),
  askedFor: z.string(),
  createdAt: z.number(),
  sizeMb: z.number(),
});

export type InstalledTool = z.output<typeof description> & { prefix: string; usedAt: number };

export async function findMicromamba(): Promise<string | undefined> {
  return (await which("micromamba", { nothrow: true })) ?? process.env.MAMBA_EXE;
}

export class ToolchainCache {
  readonly limitMb: number;
  /** Runs that need the same tool take turns, so that the first installs it for the rest. */
  readonly installing = new KeyedMutex<string>();
  readonly #folder: string;

  constructor(folder: string, limitMb: number) {
    this.#folder = folder;
    this.limitMb = limitMb;
  }

  /** Most recently used first. */
  async list(): Promise<InstalledTool[]> {
    const tools = await Promise.all((await this.#folders()).map(describe));
    return tools.filter((tool) => tool !== undefined).toSorted((a, b) => b.usedAt - a.usedAt);
  }

  /** Returns whether it is still there. */
  markUsed(prefix: string): Promise<boolean> {
    return utimes(join(dirname(prefix), "tool.json"), new Date(), new Date()).then(
      () => true,
      () => false,
    );
  }

  /**
   * Has `install` fill a new prefix, whose parent `owner` can write. It returns the version that it installed, or throws.
   */
  async add(
    { name, askedFor }: Pick<InstalledTool, "name" | "askedFor">,
    owner: { uid: number; gid: number } | undefined,
    install: (prefix: string) => Promise<string>,
  ): Promise<InstalledTool> {
    const folder = join(this.#folder, `${name}-${crypto.randomUUID().slice(0, 8)}`);
    await mkdir(folder, { recursive: true });
    try {
      await chmod(folder, 0o755);
      if (owner) await chown(folder, owner.uid, owner.gid);
      const prefix = join(folder, "env");
      const version = await install(prefix);
      const du = await runProgram("du", ["-sxm", folder]);
      const tool = {
        name,
        version,
        askedFor,
        createdAt: Date.now(),
        sizeMb: Number.parseInt(du.stdout.toString(), 10) || 0,
      };
      // A package's script could have left a link of this name.
      await writeFile(join(folder, "tool.json"), JSON.stringify(tool), { flag: "wx" });
      return { ...tool, prefix, usedAt: Date.now() };
    } catch (error) {
      await removeTree(folder);
      throw error;
    }
  }

  /** Removes what was left half installed, and the least recently used past the limit. Returns whether there is room for more. */
  async tidy(): Promise<boolean> {
    const isIdle = (usedAt: number) => Date.now() - usedAt > IN_USE_MS;
    for (const folder of await this.#folders()) {
      const { mtimeMs = Date.now() } = (await stat(folder).catch(() => undefined)) ?? {};
      if (isIdle(mtimeMs) && !(await describe(folder))) await removeTree(folder);
    }

    const tools = await this.list();
    let totalMb = tools.reduce((sum, { sizeMb }) => sum + sizeMb, 0);
    for (const tool of tools.toReversed().filter(({ usedAt }) => isIdle(usedAt))) {
      if (totalMb < this.limitMb) break;
      await this.remove(tool);
      totalMb -= tool.sizeMb;
    }
    return totalMb < this.limitMb;
  }

  async remove({ prefix }: InstalledTool): Promise<void> {
    await removeTree(join(dirname(prefix), "tool.json"));
    await removeTree(dirname(prefix));
  }

  async #folders(): Promise<string[]> {
    return (await readdir(this.#folder).catch(() => [])).map((name) => join(this.#folder, name));
  }
}

async function describe(folder: string): Promise<InstalledTool | undefined> {
  const path = join(folder, "tool.json");
  const [text, stats] = await Promise.all([readFile(path, "utf8"), stat(path)]).catch(() => []);
  const { data } = description.safeParse(parseJson(text ?? ""));
  return data && stats && { ...data, prefix: join(folder, "env"), usedAt: stats.mtimeMs };
}
