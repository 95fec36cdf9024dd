import type { HarnessEntry, ModelApi } from "../config/schema.ts";
import type { Brief } from "../run/brief.ts";
import { failure, type Verdict } from "../run/outcome.ts";
import type { Folders } from "../sandbox/backend.ts";
import type { Exit } from "../sandbox/process.ts";
import type { Skill } from "./skills.ts";

/** Our adapter for one harness. */
export type Driver = {
  /** Its name on `PATH`, and the version that passed the conformance suite. */
  program: string;
  testedWith?: string;
  installHint: string;
  /** The model APIs that it can use. Without this, it takes either, or no model at all. */
  apis?: ModelApi[];
  takesMcpServers?: boolean;
  /** What it would load from the top of a checkout, and so must not find there. */
  hidden: string[];
  /** Files that its start writes in the checkout, which are not the run's work. */
  scratch?: string[];
  builtInSkills?(ask: Ask): Promise<Pick<Skill, "name" | "description">[]>;
  start(session: LaunchContext): Launch | Promise<Launch>;
};

/** Runs the harness's program in the sandbox, with no model, and gives what it printed. */
export type Ask = (args: string[], env?: Record<string, string>) => Promise<Exit & { stdout: string }>;

export type LaunchContext = {
  brief: Brief;
  prompt: string;
  inside: Folders;
  /** `url` is the gateway's, with no `/v1`. */
  model: { name: string; api: ModelApi; url: string };
  skills: Skill[];
  mcpServers: HarnessEntry["mcp_servers"];
  /** Writes a file in `inside.state`, and gives its path. Only before the first `ask`. */
  write(name: string, content: string | object): Promise<string>;
  ask: Ask;
};

/** `isPart` marks text that goes on in the next event. */
export type HarnessEvent =
  | { type: "text"; text: string; isPart?: boolean }
  | { type: "tool"; name: string; input?: unknown }
  | { type: "usage"; input: number; output: number }
  | { type: "end"; error?: string };

/** One start of a harness. */
export type Launch = {
  /** They follow the harness's command. */
  args: string[];
  env?: Record<string, string>;
  stdin?: string;
  /** For the status comment. */
  notes?: string[];
  /** Maps a line of its output, as JSON, to events. Without this, its lines go to the log as they are. */
  read?(json: unknown): HarnessEvent[];
  /** Has the last word, when its events do not. `readOut` reads a file that it left in `/out`. */
  conclude?(ending: { exit: Exit; claim: Claim }, readOut: ReadOut): Promise<Claim>;
};

export type ReadOut = (name: string) => Promise<string | undefined>;

/** With `mayRetry`, the cause lies outside the task, so another start could do better. `reported` is unchecked. */
export type Claim = Verdict & {
  mayRetry?: boolean;
  reported?: { memoryUsed?: unknown; findings?: unknown[] };
};

export function crash({ code, signal, output }: Exit): Claim {
  if (signal) return { ...failure(`The harness was killed by ${signal}.`, output), mayRetry: true };
  return failure(`The harness exited with code ${code}.`, output);
}

/** MCP servers as most harnesses spell them. */
export function mcpEntries(servers: LaunchContext["mcpServers"]) {
  const entries = Object.entries(servers).map(
    ([
      name,
      {
        command: [command, ...args],
        env,
      },
    ]) => [name, { command, args, env }] as const,
  );
  return { entries, mcpServers: Object.fromEntries(entries) };
}
