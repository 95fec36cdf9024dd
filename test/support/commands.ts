import { format } from "node:util";
import { vi } from "vitest";
import { runCommand } from "../../src/cli/program.ts";

const SIGNALS = ["SIGINT", "SIGTERM"];

/**
 * Runs a command of familiard's in this process, which saves the second or more that loading its modules takes.
 * It borrows the process's folder, environment and console, so commands must run one at a time. For signals,
 * standard input, usage errors or a command that goes on running, use `familiard` from processes.ts.
 */
export async function command(args, { cwd = ".", env } = {}) {
  const lines = { stdout: [], stderr: [], all: [] };
  const record =
    (stream) =>
    (...values) => {
      for (const name of [stream, "all"]) lines[name].push(format(...values));
    };
  using _log = vi.spyOn(console, "log").mockImplementation(record("stdout"));
  using _error = vi.spyOn(console, "error").mockImplementation(record("stderr"));
  const before = {
    cwd: process.cwd(),
    env: process.env,
    listeners: SIGNALS.flatMap((name) => process.listeners(name)),
  };

  process.chdir(cwd);
  process.env = { PATH: process.env.PATH, ...env };
  try {
    await runCommand(args);
    const [stdout, stderr, all] = [lines.stdout, lines.stderr, lines.all].map((each) => each.join("\n"));
    return { exitCode: process.exitCode ?? 0, stdout, stderr, all };
  } finally {
    process.exitCode = undefined;
    process.env = before.env;
    process.chdir(before.cwd);
    // A command that listens for Ctrl-C counts on the process ending with it.
    for (const name of SIGNALS)
      for (const listener of process.listeners(name))
        if (!before.listeners.includes(listener)) process.off(name, listener);
  }
}
