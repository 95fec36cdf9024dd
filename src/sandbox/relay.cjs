// Runs inside the sandbox, as `relay.cjs SOCKET PORT HOSTS COMMAND...`. Harnesses speak HTTP over TCP, and the
// gateway is a unix socket, so this joins a loopback port to that socket for as long as the command runs.
// Every run waits for it to start, and Node starts CommonJS a fifth sooner than a module.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { request } = require("node:http");
const { connect, createServer } = require("node:net");
const { constants } = require("node:os");
const { pipeline } = require("node:stream");

const [socket = "", port = "", hosts = "", program = "", ...args] = process.argv.slice(2);

/** The gateway drops connections past its own limit. npm 8 opens one for each package, and then waits for ever. */
const MAX_CONNECTIONS = 200;
let connections = 0;
/** @type {(() => unknown)[]} */
const waiting = [];

function startNext() {
  connections -= 1;
  waiting.shift()?.();
}

/**
 * @param {string} port
 * @param {() => Promise<import("node:stream").Duplex>} dial
 */
function relay(port, dial) {
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    client.on("error", () => {});
    const start = () =>
      dial().then(
        (remote) => pipeline(client, remote, client, startNext),
        () => {
          client.destroy();
          startNext();
        },
      );
    if (++connections <= MAX_CONNECTIONS) start();
    else waiting.push(start);
  });
  return once(server.listen(Number(port), "127.0.0.1"), "listening");
}

/** @param {string} host */
async function tunnel(host) {
  const [{ statusCode }, remote, head] = await once(
    request({ socketPath: socket, method: "CONNECT", path: host }).end(),
    "connect",
  );
  if (statusCode !== 200) {
    remote.destroy();
    throw new Error(`The gateway answered ${statusCode}.`);
  }
  remote.unshift(head);
  return remote;
}

async function main() {
  await relay(port, async () => connect({ path: socket, allowHalfOpen: true }));
  // Programs bypass the proxy for loopback addresses, so each allowed server on the host's loopback gets a listener on
  // the same port here.
  await Promise.allSettled(
    (hosts.match(/\S+/g) ?? []).map((host) => relay(host.replace(/.*:/, ""), () => tunnel(host))),
  );

  const { RELAYED_CA_CERTS, ...env } = process.env;
  if (RELAYED_CA_CERTS) env.NODE_EXTRA_CA_CERTS = RELAYED_CA_CERTS;
  const child = spawn(program, args, { stdio: "inherit", env });
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
  child.on("error", (error) => {
    console.error(`Cannot start ${program}: ${error.message}`);
    process.exit(127);
  });
}

void main();
