import { open } from "node:fs/promises";
import { type GitDependencies, linkedContentOf } from "../environment/git/dependencies.ts";
import type { SetupRecord } from "../environment/snapshot.ts";
import { GitError } from "../git/git.ts";
import { readBundleHeader } from "../git/quarantine.ts";
import type { Driver } from "../harness/driver.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { RunFailed, TransientError } from "../run/errors.ts";
import type { Signature } from "../run/inputs.ts";
import type { Work } from "../run/outcome.ts";
import type { ProcessOptions } from "../sandbox/process.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { inlineCode } from "../text/markdown.ts";
import { CACHE_FOLDERS, EXCLUDED } from "./caches.ts";
import { provideDependencies } from "./git-config.ts";
import { findHarnessFiles, type HarnessFiles } from "./harness-files.ts";
import { LeftOut } from "./left-out.ts";
import { commandFor, type ScriptName } from "./scripts.ts";

/** Where a run starts, and whose commits it makes. */
export type Commits = {
  start: string;
  /** The default branch's commit, from which instructions and skills come. */
  trusted: string;
  /** The commit from which snapshots are made: that of the policy's `base`, or else of the default branch. */
  mainline: string;
  /** Whether a fork wrote `start`. None of its code may then run in the harness's sandbox, unless the harness runs it. */
  isFork?: boolean;
  /** Whether the work becomes a new pull request, which can be for any branch. */
  mayChangeBase?: boolean;
  /** On a pull request: the tip of the branch that it is for. */
  pullRequestBase?: string;
  branch: string;
  author: Signature;
  /** For what the harness leaves uncommitted. */
  commitMessage: string;
};

/** `source` is a bare copy of the repository. */
type Checkout = Commits & { source: string; dependencies: GitDependencies };

const PATHS_NAMED = 10;
const MAX_SETUP_PATHS = 100_000;
const MAX_BUNDLE_MB = 256;
const SCRIPT_TIMEOUT_MS = 10 * 60_000;

/** By what the script `collect` reports. */
const NOTES = {
  "unreadable: some": "Some of the files that the harness left could not be added to git.",
  "hook: skipped": "The repository's pre-commit hook did not run on what the harness left uncommitted.",
  "rewritten: commit":
    "A familiar never force-pushes, so the commits that it rewrote arrive as one new commit.",
  "rewritten: merge": "A familiar never force-pushes, so its rebase arrives as a merge.",
  "rewritten: same":
    "It rewrote commits, but the files are as they were, and a familiar never force-pushes. To have one commit, squash when you merge.",
};

/** A run's checkout, which the host never touches. Only a bundle comes out of it. */
export class Workspace {
  readonly #sandbox: Sandbox;
  readonly #checkout: Checkout;
  readonly #driver: Pick<Driver, "hidden" | "scratch" | "hasUnknownSettings">;
  readonly #signal: AbortSignal;
  /** Whether anything has run that could have put a harness's configuration there. */
  #isTouched = false;
  #hasStarted = false;
  #harnessFiles?: Promise<HarnessFiles>;

  constructor(
    sandbox: Sandbox,
    checkout: Checkout,
    driver: Pick<Driver, "hidden" | "scratch" | "hasUnknownSettings">,
    signal: AbortSignal,
  ) {
    this.#sandbox = sandbox;
    this.#checkout = checkout;
    this.#driver = driver;
    this.#signal = signal;
  }

  /** Checks the start out. With `bundle`, that is the bundle's last commit. */
  async checkOut(bundle?: string): Promise<void> {
    const { code, output } = await this.#goToStart("check_out", [], bundle);
    if (code === 0) return;
    // Without a bundle only our own script has run so far, so the fault is the host's, and may be its mirror's.
    throw bundle
      ? new RunFailed("The work could not be checked out.", output)
      : new GitError(`The repository could not be checked out: ${output}`);
  }

  /** Like `checkOut`, in a snapshot's copy. `made` are the paths that its `setup` made. */
  async moveToStart(made: string[], bundle?: string): Promise<void> {
    const { code, output } = await this.#goToStart("move", made, bundle);
    if (code !== 0) throw new Error(`git cannot use its checkout: ${output}`);
    const overlaps = (a: string, b: string) => a.startsWith(b) || b.startsWith(a);
    this.#isTouched =
      made.length >= MAX_SETUP_PATHS ||
      made.some((path) => this.#driver.hidden.some((name) => overlaps(path, name)));
  }

  /** Moves a used checkout to `commit`, which may be the last of a bundle. Says whether that has worked. */
  async switchTo(commit: string, bundle?: string): Promise<boolean> {
    const env = { START: commit, BUNDLE: bundle ? await this.#sandbox.copyIn(bundle, "work.bundle") : "" };
    return (await this.#run("switch", { env })).code === 0;
  }

  /** Call this on a snapshot's copy, before it is moved to a fork's commit. */
  async removeHooks(): Promise<void> {
    await this.#must("A copy of the snapshot could not be prepared", "remove_hooks");
  }

  async warmUp(): Promise<void> {
    await provideDependencies(this.#sandbox, this.#checkout);
    await this.#must("A copy of the snapshot could not be prepared", "warm_up");
  }

  /** Keeps what `setup` did out of the run's work. Returns the paths that it made, and notes for the thread. */
  async setAsideSetup(): Promise<Pick<SetupRecord, "made" | "hasUndoneEdits" | "notes">> {
    const made: string[] = [];
    const stdout = (path: string) => made.length < MAX_SETUP_PATHS && made.push(path);
    const output = await this.#must("The checkout is broken after setup", "set_aside_setup", {
      stdout,
    });
    await this.#exclude(made);
    await this.#must("The checkout is broken after setup", "exclude");
    this.#isTouched = true;
    const changed = reportedPaths("changed", output);
    return {
      made,
      hasUndoneEdits: changed !== "",
      notes: changed ? [`\`setup\` changed ${changed}. That was undone before the harness started.`] : [],
    };
  }

  /** Called as a harness starts. `leftOut` looks at what changes from then on. */
  async markStart(): Promise<void> {
    if (!this.#hasStarted) await this.#sandbox.write("tools", "started", "");
    this.#hasStarted = true;
  }

  /**
   * The files that the harness changed and no commit holds: ignored ones, those of `setup`, and those in submodules. Those of an
   * `earlier` turn still count, unless they have been committed since.
   */
  async leftOut(earlier: string[] = []): Promise<string[]> {
    const found = new LeftOut();
    if (this.#hasStarted) await this.#run("left_out", { args: earlier, stdout: (line) => found.add(line) });
    return found.paths;
  }

  /** Puts earlier work on top of the start. If it cannot, returns why. */
  async carry(bundle: string, base: string): Promise<string | undefined> {
    const env = { BUNDLE: await this.#sandbox.copyIn(bundle, "earlier.bundle"), FROM: base };
    const { code, output } = await this.#run("carry", { env });
    this.#isTouched = true;
    if (code === 0) return undefined;
    return reportedPaths("conflict", output)
      ? `it conflicts in ${reportedPaths("conflict", output)}`
      : "the commits that it builds on are gone";
  }

  /** Hides what a harness would load by itself: its own configuration, and instructions that the default branch lacks. Returns the tracked paths among them. */
  async hideHarnessFiles(): Promise<string[]> {
    const { hidden, scratch = [] } = this.#driver;
    const { tracked, untrusted } = await this.#findHarnessFiles();
    const isNeeded = this.#isTouched || tracked.length + untrusted.length + scratch.length > 0;
    const patterns = isNeeded ? [...hidden, ...untrusted].map(patternOf) : [];
    await this.#sandbox.write("tools", "concealed", patterns.join("\n"));
    await this.#sandbox.write(
      "tools",
      "sparse",
      isNeeded ? ["/*", ...patterns.map((pattern) => `!${pattern}`), ""].join("\n") : "",
    );
    if (isNeeded)
      await this.#must("The harness's configuration could not be hidden", "hide", {
        args: hidden,
      });
    this.#isTouched = true;
    return [...new Set([...tracked, ...untrusted])];
  }

  /** Commits what the harness left, and writes the run's commits to the file `bundle`. */
  async collect(bundle: string, message?: string): Promise<Work> {
    await using file = await open(bundle, "w");
    const { code, output } = await this.#run("collect", {
      stdout: file.fd,
      args: CACHE_FOLDERS.map((name) => `:(glob)**/${name}/**`),
      env: {
        MESSAGE: message || this.#checkout.commitMessage,
        IS_NAMED: message ? "1" : "",
        TRAILER: this.#checkout.author.trailer ?? "",
        MAY_CHANGE_BASE: this.#checkout.mayChangeBase ? "1" : "",
      },
    });
    if (code !== 0) throw new Error(output || `git exited with code ${code}.`);
    const { size } = await file.stat();
    if (size > MAX_BUNDLE_MB * 1024 * 1024)
      throw new Error(`It is larger than the limit of ${MAX_BUNDLE_MB} MB.`);

    const [nested, unreadable] = ["nested", "unreadable"].map((kind) => reportedPaths(kind, output));
    if (unreadable && (await isDiskFull(bundle))) throw new Error(DISK_IS_FULL);
    return {
      hasWork: size > 0,
      notes: [
        ...(nested ? [`Left out, as a git repository of its own: ${nested}.`] : []),
        ...Object.entries(NOTES).flatMap(([line, note]) => (output.split("\n").includes(line) ? note : [])),
      ],
    };
  }

  /** Resets the checkout to the last commit of `bundle`. Only what `setup` made stays besides. */
  async resetTo(bundle: string): Promise<void> {
    const env = { BUNDLE: await this.#sandbox.copyIn(bundle, "earlier.bundle") };
    await this.#must("The work could not be checked out", "reset_to_bundle", { env });
    this.#isTouched = true;
  }

  async #goToStart(script: "check_out" | "move", made: string[], bundle: string | undefined) {
    await Promise.all([provideDependencies(this.#sandbox, this.#checkout), this.#exclude(made)]);
    const env = bundle && {
      BUNDLE: await this.#sandbox.copyIn(bundle, "work.bundle"),
      START: (await readBundleHeader(bundle)).head,
    };
    const [exit] = await Promise.all([
      this.#run(script, { env: env || {} }),
      // Meanwhile, so that the harness need not wait for it.
      this.#driver.hidden.length > 0 && this.#findHarnessFiles().catch(() => {}),
    ]);
    return exit;
  }

  #findHarnessFiles(): Promise<HarnessFiles> {
    this.#harnessFiles ??= findHarnessFiles(this.#checkout, this.#driver);
    return this.#harnessFiles;
  }

  async #exclude(paths: string[]): Promise<void> {
    const patterns = [...EXCLUDED, ...[...paths, ...(this.#driver.scratch ?? [])].map(patternOf)];
    await Promise.all([
      this.#sandbox.write("tools", "exclude", patterns.map((pattern) => `${pattern}\n`).join("")),
      this.#sandbox.write("tools", "sparse", ""),
    ]);
  }

  /** Runs a script that must succeed. A failure ends the run unless the disk is full: `setup` or a harness may have caused it, and would again. */
  async #must(cause: string, script: ScriptName, options: Options = {}): Promise<string> {
    const { code, output } = await this.#run(script, options);
    if (code === 0) return output;
    throw (await isDiskFull(this.#sandbox.host.tools))
      ? new TransientError(DISK_IS_FULL)
      : new RunFailed(`${cause}.`, output);
  }

  #run(script: ScriptName, { env, args = [], stdout }: Options) {
    const { inside } = this.#sandbox;
    const { start, mainline, branch } = this.#checkout;
    return this.#sandbox.run({
      command: commandFor(script, args),
      env: {
        ...gitEnvironment(this.#checkout, inside),
        GIT_CONFIG_GLOBAL: "/dev/null",
        ...{
          TOOLS: inside.tools,
          SOURCE: inside.source,
          ORIGIN: inside.origin,
          START: start,
          MAINLINE: mainline,
          BRANCH: branch,
        },
        CONVERTS: linkedContentOf(this.#checkout).some(({ converts }) => converts) ? "1" : "",
        SCRATCH: this.#driver.scratch?.join(" ") ?? "",
        ...env,
      },
      deadline: Date.now() + SCRIPT_TIMEOUT_MS,
      signal: this.#signal,
      stdout,
    });
  }
}

type Options = Pick<ProcessOptions, "stdout"> & { env?: Record<string, string>; args?: string[] };

export function gitEnvironment(
  { author: { name, email } }: Commits,
  { tools }: { tools: string },
): Record<string, string> {
  return {
    GIT_AUTHOR_NAME: name,
    GIT_AUTHOR_EMAIL: email,
    GIT_COMMITTER_NAME: name,
    GIT_COMMITTER_EMAIL: email,
    GIT_CONFIG_SYSTEM: `${tools}/gitconfig`,
  };
}

/** A path as a line of a gitignore file. */
function patternOf(path: string): string {
  return `/${path.replace(/[\\*?[\] ]/g, "\\$&").replace(/[\r\n]/g, "?")}`;
}

/** The paths that a script reported as `kind: path`. */
function reportedPaths(kind: string, output: string): string {
  const lines = output.split("\n").filter((line) => line.startsWith(`${kind}: `));
  return lines
    .slice(0, PATHS_NAMED)
    .map((line) => inlineCode(line.slice(kind.length + 2)))
    .join(", ");
}
