import { once } from "node:events";
import http, { type Agent } from "node:http";
import https from "node:https";
import { connect, isIPv6, type Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import type { Dispatcher } from "undici";

// Outbound connections, which honour the operator's `HTTPS_PROXY` and `NO_PROXY`.

const CONNECTIONS_PER_ORIGIN = 64;

let dispatcher: Dispatcher | undefined;

export async function proxiedFetch(url: string, init: RequestInit): Promise<Response> {
  if (!getProxyForUrl(url)) return fetch(url, init);
  // Node's built-in fetch may use another version of undici, and reject this dispatcher.
  const undici = await import("undici");
  dispatcher ??= new undici.EnvHttpProxyAgent();
  return undici.fetch(url, { ...init, dispatcher });
}

export function proxyAgentFor(url: string): Agent | undefined {
  const proxy = getProxyForUrl(url);
  return proxy ? new HttpsProxyAgent(proxy, { keepAlive: true }) : undefined;
}

/**
 * Opens a TCP connection to `address`, which closes when `signal` aborts. `hostname` is only matched against
 * `NO_PROXY`. It is never resolved again, which prevents DNS rebinding.
 */
export async function dial(
  { hostname, address, port }: { hostname: string; address: string; port: number },
  signal: AbortSignal,
): Promise<Socket> {
  const proxy = getProxyForUrl(`${port === 80 ? "http" : "https"}://${hostname}:${port}`);
  if (!proxy) {
    const socket = connect({ host: address, port, signal, allowHalfOpen: true });
    await once(socket, "connect");
    return socket;
  }

  const { protocol, origin, username, password } = new URL(proxy);
  const path = `${isIPv6(address) ? `[${address}]` : address}:${port}`;
  const credentials = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
  const headers = { host: path, ...(username && { "proxy-authorization": `Basic ${credentials}` }) };
  const request = (protocol === "https:" ? https : http).request(origin, {
    method: "CONNECT",
    path,
    headers,
    signal,
  });
  const [{ statusCode }, socket] = await once(request.end(), "connect");
  addAbortSignal(signal, socket).on("error", () => {});
  if (statusCode !== 200) throw new Error(`The operator's proxy answered ${statusCode}.`);
  return socket;
}

/** A pool of connections for HTTP requests, each opened by `dial`. `locate` says where an origin is, or throws. */
export async function dialingDispatcher(
  locate: (origin: URL) => Parameters<typeof dial>[0],
): Promise<Dispatcher> {
  const undici = await import("undici");
  const startTls = undici.buildConnector({});
  const open = async (origin: URL) => dial(locate(origin), new AbortController().signal);
  return new undici.Agent({
    connections: CONNECTIONS_PER_ORIGIN,
    connect: (options, done) =>
      void open(new URL(`${options.protocol}//${options.host}`)).then(
        (socket) =>
          options.protocol === "https:"
            ? startTls({ ...options, httpSocket: socket }, done)
            : done(null, socket),
        (error) => done(error, null),
      ),
  });
}
