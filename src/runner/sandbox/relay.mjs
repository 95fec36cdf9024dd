// Runs inside the sandbox, as `relay.mjs SOCKET PORT COMMAND...`. Harnesses speak HTTP over TCP, and the gateway
// is a unix socket, so this joins a loopback port to that socket for as long as the command runs.

import { spawn } from "node:child_process";
import { connect, createServer } from "node:net";
import { constants } from "node:os";
import { pipeline } from "node:stream";

const [socket = "", port, program = "", ...args] = process.argv.slice(2);

const relay = createServer({ noDelay: true, allowHalfOpen: true }, (client) =>
  pipeline(client, connect({ path: socket, allowHalfOpen: true }), client, () => {}),
);

relay.listen(Number(port), "127.0.0.1", () => {
  const child = spawn(program, args, { stdio: "inherit" });
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
  child.on("error", (error) => {
    console.error(`Cannot start ${program}: ${error.message}`);
    process.exit(127);
  });
});
