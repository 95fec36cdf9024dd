// Runs a repository's own commands in a sandbox: the lines of `setup` and `verify`, and services.

import { z } from "zod";
import type { Service } from "../config/policy.ts";
import { maySetVariable } from "../config/variables.ts";
import { RunFailed } from "../run/errors.ts";
import { type CommandResult, describeExit, hasPassed, type LogEvent } from "../run/outcome.ts";
import type { Exit } from "../sandbox/process.ts";
import type { Sandbox, SandboxCommand } from "../sandbox/sandbox.ts";
import { parseJson } from "../text/json.ts";
import { inlineCode } from "../text/markdown.ts";
import { Excerpt } from "./excerpt.ts";
import { prefixBin, prefixVariables } from "./prefix.ts";

/** Each becomes an argument of the harness's command line, which has a limit. */
const MAX_EXPORTS_LENGTH = 100_000;

/** A repository's variables and services. Neither is trusted, so they take effect only inside the sandbox's limits. */
export type ShellEnvironment = {
  variables: Record<string, string>;
  services: Record<string, Service>;
  serviceReadyMs: number;
  /** Keeps the programs that `setup` installed off `PATH`. */
  isPathPlain?: boolean;
};

type Lines = Pick<SandboxCommand, "env" | "gateway" | "deadline" | "signal"> & {
  /** For the log. */
  label: string;
  lines: string[];
  stopsAtFailure: boolean;
  emit(event: LogEvent): void;
  /** Called before each line. */
  onStart?(): void;
};

const supervisorEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  z.object({
    type: z.literal("service failed"),
    name: z.string(),
    problem: z.string().max(50),
    output: z.string(),
  }),
  z.object({ type: z.literal("output"), text: z.string() }),
  z.object({ type: z.literal("exit"), code: z.int() }),
  z.object({ type: z.literal("exports"), variables: z.record(z.string(), z.string()) }),
]);

/** Runs lines of shell in turn, as a CI job does. Returns their results, and the variables that they exported. */
export async function runLines(sandbox: Sandbox, environment: ShellEnvironment, options: Lines) {
  const { label, lines, stopsAtFailure, emit, onStart, ...step } = options;
  const results: CommandResult[] = [];
  let exports: Record<string, string> = {};
  let output = new Excerpt();
  let serviceFailure: RunFailed | undefined;

  const nextLine = () => (stopsAtFailure && !results.every(hasPassed) ? undefined : lines[results.length]);
  const announce = () => {
    if (nextLine() === undefined) return;
    onStart?.();
    emit({ type: "stage", text: `${label}: ${nextLine()}` });
  };
  const finish = ({ code, timedOut }: Pick<Exit, "code" | "timedOut">) => {
    const command = nextLine();
    if (command === undefined) return;
    const result = { command, code, timedOut, output: output.toString() };
    emit({ type: "output", text: `${result.output}\n[${describeExit(result)}]`.trim() });
    results.push(result);
    output = new Excerpt();
  };
  const onLine = (line: string) => {
    const event = supervisorEvent.safeParse(parseJson(line)).data;
    if (event?.type === "output") output.add(event.text);
    if (event?.type === "exit") finish({ code: event.code, timedOut: false });
    if (event?.type === "ready" || event?.type === "exit") announce();
    if (event?.type === "exports") exports = usableExports(event.variables);
    if (event?.type === "service failed") serviceFailure = failureOf(event);
  };

  const command = await supervisorCommand(sandbox, environment, { lines, stopsAtFailure });
  const env = withJavaOptions(step.env, environment);
  const exit = await sandbox.run({ ...step, env, command, stdout: onLine });
  if (serviceFailure) throw serviceFailure;
  // The supervisor was killed, at the time limit or by the line that it was running. A line with no reported exit has failed.
  output.add(exit.output);
  while (nextLine() !== undefined) finish({ code: exit.code || 1, timedOut: exit.timedOut });
  return { results, exports };
}

/** Runs a program, such as a harness, with the repository's variables and its services. Those of `given.env` win. */
export async function runWithServices(
  sandbox: Sandbox,
  environment: ShellEnvironment,
  given: SandboxCommand,
): Promise<Exit> {
  const step = { ...given, env: withJavaOptions(given.env, environment) };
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
  if (Object.keys(environment.services).length === 0) return sandbox.run({ ...step, command: program });

  // The supervisor's one line comes before any of the program's.
  let first: { line: string } | undefined;
  const stdout = (line: string, isWhole: boolean) => {
    if (!first) first = { line };
    else if (typeof step.stdout === "function") step.stdout(line, isWhole);
  };
  const supervisor = await supervisorCommand(sandbox, environment, { lines: [], stopsAtFailure: true });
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

/** Takes a folder for `PATH` or "", then variables up to `--`, then the program. */
const WITH_VARIABLES = `
  [ -z "$0" ] || PATH="$0:$PATH"
  while [ "$1" != -- ]; do export "$1"; shift; done
  [ -z "$ENTRY_PATH" ] || ENTRY_PATH=$PATH
  shift
  exec "$@"`;

async function supervisorCommand(
  sandbox: Sandbox,
  { variables, services, serviceReadyMs: readyMs }: ShellEnvironment,
  work: { lines: string[]; stopsAtFailure: boolean },
): Promise<string[]> {
  const { home, tools } = sandbox.inside;
  const plan = {
    ...work,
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
