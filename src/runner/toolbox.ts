// Finds the tools that a job needs: the worker's own if they fit, and else ones that micromamba installs, in a sandbox.

import { dirname } from "node:path";
import { openShell } from "../environment/shell.ts";
import { findProvided, type ProvidedTool } from "../environment/toolchains/activation.ts";
import { findMicromamba, type InstalledTool, MICROMAMBA_HINT } from "../environment/toolchains/cache.ts";
import { type Requirement, TOOLS, type Tool } from "../environment/toolchains/table.ts";
import {
  condaSpecOf,
  fits,
  isUnstable,
  LATEST,
  rangeOf,
  rangesToTry,
  versionIn,
} from "../environment/toolchains/versions.ts";
import { hasPassed } from "../run/outcome.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { shellWords } from "../text/plain.ts";
import { openCheckout, type Scope } from "./scope.ts";

const INSTALL_TIMEOUT_MS = 15 * 60_000;
const PROBE_TIMEOUT_MS = 60_000;
/** After this long, conda-forge is asked again for `stable`, or for a version that it did not have. */
const ASK_AGAIN_MS = 14 * 24 * 60 * 60_000;
const MAX_INSTALLS = 20;

type Found = Pick<ProvidedTool, "version" | "prefix" | "program">;

/** No other version would fare better. The message is a sentence. */
class CannotInstall extends Error {}
class NoSuchVersion extends Error {}

export class Toolbox {
  /** All that has been asked for so far. */
  readonly tools: ProvidedTool[] = [];
  readonly #scope: Scope;
  readonly #own = new Map<string, Found | undefined>();
  #installs = 0;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  async provide(requirements: Requirement[]): Promise<void> {
    for (const wanted of requirements) {
      const tool = TOOLS.get(wanted.name);
      if (tool && !findProvided(this.tools, wanted)) this.tools.push(await this.#provide(wanted, tool));
    }
  }

  async #provide(wanted: Requirement, tool: Tool): Promise<ProvidedTool> {
    const { host, signal } = this.#scope;
    const range = rangeOf(wanted);
    if (!this.#own.has(wanted.name)) this.#own.set(wanted.name, await this.#findOwn(wanted.name, tool));
    const own = this.#own.get(wanted.name);

    let found = own;
    let why = "conda-forge does not have it.";
    try {
      if (!own || !isIn(range, own))
        found = await host.toolchains.installing.run(
          wanted.name,
          () => this.#nearest(wanted, tool, own),
          signal,
        );
    } catch (error) {
      if (!(error instanceof CannotInstall)) throw error;
      why = error.message;
    }

    const isAsNamed = found && !isUnstable(wanted) && (range === LATEST ? found.prefix : isIn(range, found));
    const named = inlineCode(cut(`${wanted.name} ${wanted.version}`.trim(), 80));
    const instead = found ? `${found.version ?? "another version"} is used` : "it is missing";
    return {
      wanted,
      ...found,
      ...(!isAsNamed && { difference: `The repository asks for ${named}, but ${instead}. ${why}` }),
    };
  }

  async #nearest(wanted: Requirement, tool: Tool, own: Found | undefined): Promise<Found | undefined> {
    const { toolchains, dirs } = this.#scope.host;
    const askedFor = rangeOf(wanted);
    const installed = (await toolchains.list()).filter(({ name }) => name === wanted.name);
    const use = async ({ prefix, version }: InstalledTool) => {
      await toolchains.markUsed(prefix);
      return { prefix, version };
    };
    const isRecent = ({ createdAt }: InstalledTool) => Date.now() - createdAt < ASK_AGAIN_MS;
    const earlier = installed.find((each) => each.askedFor === askedFor && isRecent(each));
    if (earlier) return use(earlier);

    for (const range of rangesToTry(wanted, askedFor)) {
      if (askedFor !== LATEST && own && isIn(range, own)) return own;
      const fitting = askedFor !== LATEST && installed.find((each) => isIn(range, each));
      if (fitting) return use(fitting);
      try {
        const micromamba = await this.#checkInstall();
        const install = (prefix: string) => this.#install(micromamba, tool, range, prefix);
        return await use(await toolchains.add({ name: wanted.name, askedFor }, dirs.backend.user, install));
      } catch (error) {
        if (!(error instanceof NoSuchVersion)) throw error;
      }
    }
    return own;
  }

  /** Returns micromamba's path, if one more tool may be installed. */
  async #checkInstall(): Promise<string> {
    const micromamba = await findMicromamba();
    if (!micromamba) throw new CannotInstall(`The worker cannot install it. ${MICROMAMBA_HINT}`);
    if (++this.#installs > MAX_INSTALLS)
      throw new CannotInstall(`Only ${MAX_INSTALLS} tools are installed for one repository.`);
    if (!(await this.#scope.host.toolchains.tidy()))
      throw new CannotInstall("The worker has no room for it. The operator can raise `cache.toolchains_mb`.");
    return micromamba;
  }

  /** What is installed here serves every repository, so the sandbox has none of this one's files or variables. */
  async #install(
    micromamba: string,
    { packages, withoutDependencies }: Tool,
    range: string,
    prefix: string,
  ): Promise<string> {
    const { host, gateway, signal } = this.#scope;
    await using opened = await openCheckout(this.#scope);
    const { sandbox } = opened;
    let refused: string | undefined;
    const onBlocked = (name: string) => {
      refused = name;
    };
    await using exposed = await sandbox.expose(gateway.serverFor("toolchain", { onBlocked }));
    const environment = { variables: {}, services: {}, serviceReadyMs: 0, mounts: [micromamba] };
    const deadline = Date.now() + INSTALL_TIMEOUT_MS;
    const options = {
      label: "toolchain",
      emit: host.emit,
      gateway: exposed,
      writableMount: dirname(prefix),
      deadline,
      signal,
    };
    await using shell = await openShell(sandbox, environment, options);

    const [name, ...others] = packages;
    const spec = name + condaSpecOf(range);
    // With `--quiet`, it would not say why it fails.
    const create = [
      micromamba,
      "create",
      "--yes",
      "--no-rc",
      "--always-copy",
      "--override-channels",
      "--channel",
      "conda-forge",
    ];
    const command = shellWords([
      ...create,
      ...(withoutDependencies ? ["--no-deps"] : []),
      "--prefix",
      prefix,
      spec,
      ...others,
    ]);
    const created = await shell.run({
      title: `install ${spec}`,
      script: `MAMBA_ROOT_PREFIX=$HOME/mamba ${command}`,
    });
    if (refused && !hasPassed(created))
      throw new CannotInstall(`\`network.setup\` does not allow ${inlineCode(refused)}.`);
    if (/does not exist|not installable|Could not solve/.test(created.output)) throw new NoSuchVersion();
    if (!hasPassed(created)) throw new CannotInstall("Installing it failed. The output is in the run's log.");

    // corepack would write beside itself. The sandbox's own does not.
    const script = `cd ${shellWords([prefix])}; rm -f bin/corepack; cd conda-meta; ls ${name}-[0-9]*`;
    const { output } = await shell.run({ title: "", script });
    return versionIn("", output.slice(name.length)) ?? "0.0.0";
  }

  async #findOwn(name: string, { probe }: Tool): Promise<Found | undefined> {
    await using opened = await openCheckout(this.#scope);
    const { code, output } = await opened.sandbox.run({
      command: ["/bin/sh", "-c", `{ ${probe}; } 2>&1`],
      deadline: Date.now() + PROBE_TIMEOUT_MS,
      signal: this.#scope.signal,
    });
    const program = name === "python" ? output.split("\n")[0] : name;
    return code === 0 ? { program, version: versionIn(name, output.replace(/^\/.*/, "")) } : undefined;
  }
}

function isIn(range: string, { version }: Found): boolean {
  return range === "*" || (version !== undefined && fits(version, range));
}
