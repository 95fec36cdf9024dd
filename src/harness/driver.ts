// The interface that each harness's driver implements.

import type { Effort, LocalMcpServer, ModelApi } from "../config/schema.ts";
import type { Brief } from "../run/brief.ts";
import { failureWithLog, type Verdict } from "../run/outcome.ts";
import type { Folders } from "../sandbox/backend.ts";
import type { Exit } from "../sandbox/process.ts";
import type { Skill } from "./skills.ts";

/** Starts one kind of harness, and translates its output. */
export type Driver = {
  /** The program's name on `PATH`. */
  program: string;
  /** The version that passed the conformance suite. */
  testedWith?: string;
  installHint: string;
  /** The model APIs that it can use. If this is left out, it accepts either API, or no model at all. */
  apis?: ModelApi[];
  /** Which kinds of MCP server it can use: those that run in the sandbox, and those behind the gateway. */
  mcp?: ("local" | "remote")[];
  /** Whether it can be told the familiar's `effort` and `context_window`. */
  takesModelSettings?: boolean;
  /** Whether it takes `system` apart from `prompt`. Only then do our instructions outlast a compaction of its context. */
  hasSystemPrompt?: boolean;
  /**
   * Whether its conversation is in its state folder, which is then kept for a round of repair. Such a driver cannot
   * `write` there, since the harness may have left symbolic links.
   */
  keepsState?: boolean;
  /** Paths at the top of a checkout from which the harness loads configuration. familiard hides them while it runs. */
  hidden: string[];
  /** Set if it may load more than `hidden`. On a fork's commit, all that looks like settings is then hidden. */
  hasUnknownSettings?: boolean;
  /** Files that the harness itself writes in the checkout. They are not part of the run's work. */
  scratch?: string[];
  builtInSkills?(ask: QueryHarness): Promise<Pick<Skill, "name" | "description">[]>;
  start(context: LaunchContext): Launch | Promise<Launch>;
};

/** Runs the harness's program with `args` in the sandbox, without a model, and returns its output. */
export type QueryHarness = (
  args: string[],
  env?: Record<string, string>,
) => Promise<Exit & { stdout: string }>;

/** What a driver is given to start a harness. `inside` has the sandbox's folders as the harness sees them. */
export type LaunchContext = {
  brief: Brief;
  /** The task. For a driver without `hasSystemPrompt`, our instructions come first in it. */
  prompt: string;
  /** Our instructions, and the path of a file that has them. */
  system: { text: string; path: string };
  /** The id of an earlier turn's conversation, which this turn goes on with. */
  resume?: string;
  /** Whether the checkout is a fork's. The harness must then start nothing there on its own. */
  isFork?: boolean;
  inside: Folders;
  /** `url` is the gateway's address, without `/v1`. `vendor` is set for a provider that the price list knows. */
  model: {
    name: string;
    api: ModelApi;
    url: string;
    vendor?: string;
    effort?: Effort;
    contextWindow?: number;
  };
  skills: Skill[];
  mcpServers: Record<string, LocalMcpServer>;
  /** The gateway's address for each remote MCP server, by name. */
  mcpUrls: Record<string, string>;
  /**
   * Writes a file in `inside.state`, and returns its path. Call it only before the first `ask`, which could leave a
   * symbolic link there.
   */
  write(name: string, content: string | object): Promise<string>;
  ask: QueryHarness;
};

/** What a driver translates a harness's output into. `isPart` marks text that continues in the next event. */
export type HarnessEvent =
  | { type: "text"; text: string; isPart?: boolean }
  /** The parts so far were a message of their own. */
  | { type: "message end" }
  | { type: "tool"; name: string; input?: unknown }
  /** What a tool gave back. */
  | { type: "result"; text: string }
  | { type: "usage"; input: number; output: number }
  /** The id with which a later turn can resume this conversation. */
  | { type: "conversation"; id: string }
  | { type: "end"; error?: string };

/** A harness's standard input, for one that is spoken to while it runs. */
export type Input = {
  /** Writes one line of JSON. */
  send(message: object): void;
  /** Ends the input. The harness exits once it has dealt with all of it. */
  close(): void;
  /** Ends the input of a harness whose work is over. If it does not exit soon, it is stopped. */
  finish(): void;
};

/** familiard's side of the exchange with a harness that is spoken to while it runs. */
export type Dialogue = {
  /** Translates one line of JSON output into events, and may answer it. */
  read(json: unknown): HarnessEvent[];
  /** Passes a message to the model at its next step. It may come too late, and never arrive. */
  steer?(text: string): void;
};

/** How to start a harness once, and how to read the result. */
export type Launch = {
  /** Appended to the harness's command. */
  args: string[];
  env?: Record<string, string>;
  /** A shell command to run first, in the sandbox. */
  before?: string;
  stdin?: string;
  /** Warnings for the status comment. */
  notes?: string[];
  /** Translates one line of JSON output into events. If this is left out, lines go to the log unchanged. */
  read?(json: unknown): HarnessEvent[];
  /** In place of `stdin` and `read`, for a harness that is spoken to while it runs. */
  converse?(input: Input): Dialogue;
  /** Decides the final result, for a harness whose events do not tell it all. `readOut` reads a file from `/out`. */
  conclude?(outcome: { exit: Exit; result: HarnessResult }, readOut: ReadOut): Promise<HarnessResult>;
};

export type ReadOut = (name: string) => Promise<string | undefined>;

/**
 * How a harness says that it ended. `mayRetry` means that the cause was not the task, so another start may succeed.
 * `reported` has not been validated.
 */
export type HarnessResult = Verdict & {
  mayRetry?: boolean;
  reported?: { memoryUsed?: unknown; findings?: unknown[]; isReview?: boolean };
};

export function crashResult({ code, signal, output }: Exit): HarnessResult {
  if (signal) return { ...failureWithLog(`The harness was killed by ${signal}.`, output), mayRetry: true };
  return failureWithLog(`The harness exited with code ${code}.`, output);
}

/** Converts MCP servers to the `{ command, args, env }` form that most harnesses use. */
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
