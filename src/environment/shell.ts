// Runs a repository's own commands in a sandbox: the lines of `setup` and `verify`, the steps of its jobs, and services.

import { PassThrough } from "node:stream";
import { z } from "zod";
import type { Service } from "../config/policy.ts";
import { maySetVariable } from "../config/variables.ts";
import { releasedBy } from "../host/disposal.ts";
import { RunFailed } from "../run/errors.ts";
import { type CommandResult, describeExit, hasPassed, type LogEvent } from "../run/outcome.ts";
import type { Exit } from "../sandbox/process.ts";
import type { Sandbox, SandboxCommand } from "../sandbox/sandbox.ts";
import { jsonLine, parseJson } from "../text/json.ts";
import { inlineCode } from "../text/markdown.ts";
import { Excerpt } from "./excerpt.ts";
import { prefixBin, prefixVariables } from "./prefix.ts";
import { addPrograms } from "./scripts.ts";

/** Each becomes an argument of the harness's command line, which has a limit. */
const MAX_EXPORTS_LENGTH = 100_000;
const PROGRESS_MS = 15_000;

/** A repository's variables and services. Neither is trusted, so they take effect only inside the sandbox's limits. */
export type ShellEnvironment = {
  variables: Record<string, string>;
  services: Record<string, Service>;
  serviceReadyMs: number;
  /** The folders of the toolchains that were installed for it. */
  mounts: string[];
  /** Keeps the programs that `setup` installed off `PATH`. */
  isPathPlain?: boolean;
};

type ShellOptions = Pick<SandboxCommand, "env" | "gateway" | "deadline" | "signal" | "writableMount"> & {
  /** For the log. */
  label: string;
  emit(event: LogEvent): void;
};

/** As `runScript` in `supervisor.mjs` takes it. `title` stands for it in the log and in its result. With "", it is not logged. */
export type Script = {
  title: string;
  script: string;
  command?: string;
  folder?: string;
  variables?: Record<string, string>;
  defaults?: Record<string, string>;
  reports?: { folder: string; variables: Record<string, string> };
};

/** Is given all of a script's output, and the reports that it asked for. A file comes in pieces, and its `path` with the last. */
type Reader = { addOutput(text: string): void; addFile(text: string, path?: string): void };

const texts = z.record(z.string(), z.string());

const supervisorEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  z.object({
    type: z.literal("service failed"),
    name: z.string(),
    problem: z.string().max(50),
    output: z.string(),
  }),
  z.object({ type: z.literal("output"), text: z.string() }),
  z.object({ type: z.literal("file"), text: z.string(), path: z.string().optional() }),
  z.object({ type: z.literal("exit"), code: z.int(), outputs: texts, exports: texts }),
]);

export type Shell = Awaited<ReturnType<typeof openShell>>;

/** Starts the services, and then runs scripts beside them, one at a time. What they leave in the background lasts until disposal. */
export async function openShell(sandbox: Sandbox, environment: ShellEnvironment, options: ShellOptions) {
  const { label, emit, ...step } = options;
  const stdin = new PassThrough();
  let onEvent: (event: z.output<typeof supervisorEvent>) => void = () => {};
  const stdout = (line: string) => {
    const { data } = supervisorEvent.safeParse(parseJson(line));
    if (data) onEvent(data);
  };
  const command = await supervisorCommand(sandbox, environment);
  const started = new Promise<RunFailed | undefined>((resolve) => {
    onEvent = (event) => resolve(event.type === "service failed" ? failureOf(event) : undefined);
  });
  const env = withJavaOptions(step.env, environment);
  const exited = sandbox.run({ ...step, env, command, stdin, stdout, mounts: environment.mounts });
  const close = async () => {
    stdin.end();
    // `run` has thrown that error already. Thrown again on disposal, it would hide itself in a `SuppressedError`.
    await exited.catch(() => {});
  };
  const serviceFailure = await Promise.race([started, exited.then(() => undefined)]);
  if (serviceFailure) throw await close().then(() => serviceFailure);

  const shell = {
    /** The variables that the scripts so far have exported. */
    exports: {} as Record<string, string>,

    async run(
      { title, ...request }: Script,
      reader?: Reader,
    ): Promise<CommandResult & { outputs: Record<string, string> }> {
      if (title) emit({ type: "stage", text: `${label}: ${title}` });
      const output = new Excerpt();
      const reported = new Promise<{ code: number; outputs: Record<string, string> }>((resolve) => {
        onEvent = (event) => {
          if (event.type === "output") {
            output.add(event.text);
            reader?.addOutput(event.text);
          }
          if (event.type === "file") reader?.addFile(event.text, event.path);
          if (event.type !== "exit") return;
          shell.exports = usableExports(event.exports);
          resolve(event);
        };
      });
      // The supervisor may be killed, at the time limit or by the script. A script with no reported exit has failed.
      const killed = exited.then((exit) => ({ ...exit, code: exit.code || 1, outputs: {} }));
      using _progress = showProgress(output, emit);
      stdin.write(jsonLine(request));
      const end = await Promise.race([reported, killed]);

      if ("output" in end) output.add(end.output);
      const timedOut = "timedOut" in end && end.timedOut;
      const result = { command: title, code: end.code, timedOut, output: output.toString() };
      if (title || !hasPassed(result))
        emit({ type: "output", text: `${result.output}\n[${describeExit(result)}]`.trim() });
      return { ...result, outputs: end.outputs };
    },
  };
  return releasedBy(shell, close);
}

/** An install can take minutes, and its output is shown only once it has ended. */
function showProgress(output: Excerpt, emit: ShellOptions["emit"]): Disposable {
  const startedAt = Date.now();
  const timer = setInterval(() => {
    // Its last line may be unfinished, and half of a secret would not be redacted.
    const latest = output.lastWholeLine();
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    emit({ type: "output", text: `[running for ${seconds} s] ${latest.length > 500 ? "" : latest}`.trim() });
  }, PROGRESS_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Runs a program, such as a harness, with the repository's variables and its services. Those of `given.env` win. */
export async function runWithServices(
  sandbox: Sandbox,
  environment: ShellEnvironment,
  given: SandboxCommand,
): Promise<Exit> {
  const mounts = [...(given.mounts ?? []), ...environment.mounts];
  const step = { ...given, mounts, env: withJavaOptions(given.env, environment) };
  const { home } = sandbox.inside;
  const variables = Object.entries({ ...prefixVariables(home), ...environment.variables })
    .filter(([name]) => step.env[name] === undefined)
    .map(([name, value]) => `${name}=${value}`);
  const program = [
    "/bin/sh",
    "-c",
    WITH_VARIABLES,
    environment.isPathPlain ? "" : prefixBin(home),
    ...variables,
    "--",
    ...step.command,
  ];
  // On a fork's commit, the harness may start the services itself.
  if (environment.isPathPlain) await addPrograms(sandbox);
  if (Object.keys(environment.services).length === 0) return sandbox.run({ ...step, command: program });

  // The supervisor's one line comes before any of the program's.
  let first: { line: string } | undefined;
  const stdout = (line: string, isWhole: boolean) => {
    if (!first) first = { line };
    else if (typeof step.stdout === "function") step.stdout(line, isWhole);
  };
  const supervisor = await supervisorCommand(sandbox, environment);
  const exit = await sandbox.run({ ...step, command: [...supervisor, ...program], stdout });
  const event = supervisorEvent.safeParse(parseJson(first?.line ?? "")).data;
  if (event?.type === "service failed") throw failureOf(event);
  return exit;
}

/** Java learns of the gateway through this variable too, so the sandbox must add to the repository's value. */
function withJavaOptions(
  env: SandboxCommand["env"],
  { variables }: ShellEnvironment,
): Record<string, string> {
  const { JAVA_TOOL_OPTIONS } = variables;
  return { ...env, ...(JAVA_TOOL_OPTIONS && { JAVA_TOOL_OPTIONS }) };
}

/** Takes a folder for `PATH` or "", then variables up to `--`, then the program. `$OWN_NODE` is the Node from before those. */
const WITH_VARIABLES = `
  export OWN_NODE="$(command -v node)"
  [ -z "$0" ] || PATH="$0:$PATH"
  while [ "$1" != -- ]; do export "$1"; shift; done
  [ -z "$ENTRY_PATH" ] || ENTRY_PATH=$PATH
  shift
  exec "$@"`;

async function supervisorCommand(
  sandbox: Sandbox,
  { variables, services, serviceReadyMs: readyMs }: ShellEnvironment,
): Promise<string[]> {
  const { home, tools } = sandbox.inside;
  await addPrograms(sandbox);
  const plan = {
    services,
    readyMs,
    pathPrefix: prefixBin(home),
    variables: { ...prefixVariables(home), ...variables, JAVA_TOOL_OPTIONS: undefined },
  };
  return [
    `${tools}/bin/node`,
    `${tools}/supervisor.mjs`,
    await sandbox.write("tools", "plan.json", JSON.stringify(plan)),
  ];
}

function failureOf({ name, problem, output }: { name: string; problem: string; output: string }): RunFailed {
  return new RunFailed(`The service ${inlineCode(name.slice(0, 40))} ${problem}.`, output);
}

/** `PATH` may be exported, since the export includes what it had. familiard's other variables may not. */
function usableExports(variables: Record<string, string>): Record<string, string> {
  let length = 0;
  const usable = Object.entries(variables).filter(([name, value]) => {
    length += name.length + value.length;
    return (name === "PATH" || maySetVariable(name)) && !value.includes("\0") && length <= MAX_EXPORTS_LENGTH;
  });
  return Object.fromEntries(usable);
}
