import { once } from "node:events";
import { open } from "node:fs/promises";
import type { Server } from "node:http";
import type { Socket } from "node:net";
import { join } from "node:path";
import { releasedBy } from "./disposal.ts";

const LOOPBACK_HOST = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whether a URL is safe for credentials: HTTPS, or plain HTTP on loopback. */
export function isSecureUrl(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && LOOPBACK_HOST.test(url.hostname));
}

/** Starts `server` on a TCP port, by default any free one on loopback. */
export async function listen(server: Server, { host = "127.0.0.1", port = 0 } = {}) {
  const close = createCloser(server);
  await once(server.listen(port, host), "listening");
  const address = server.address();
  if (address === null || typeof address === "string") throw new Error("The server has no TCP address.");
  const hostname = address.family === "IPv6" ? `[${address.address}]` : address.address;
  return releasedBy({ url: `http://${hostname}:${address.port}` }, close);
}

/**
 * Returns a function that closes the server and all its connections. Node's `closeAllConnections` misses CONNECT
 * tunnels.
 */
export function createCloser(server: Server): () => Promise<void> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  return async () => {
    const closed = once(server.close(), "close");
    for (const socket of sockets) socket.destroy();
    await closed;
  };
}

/**
 * Returns a short path to the Unix socket `name` in `folder`, valid until disposal. A socket's path is limited to
 * about 100 bytes, which a data folder's path can exceed.
 */
export async function socketPath(folder: string, name: string) {
  const handle = await open(folder);
  const alias = process.platform === "linux" ? `/proc/self/fd/${handle.fd}` : folder;
  return releasedBy({ path: join(alias, name) }, () => handle.close());
}
