import { once } from "node:events";
import { request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../host/errors.ts";
import { dial } from "../host/outbound.ts";
import { Blocked, endpointOf, type Guard, httpStatusFor } from "./destinations.ts";

const HOP_BY_HOP_HEADERS = /^(connection|keep-alive|proxy-.*|te|upgrade|host)$/;

/** An HTTP forward proxy, limited to the hosts that one stage of a run may reach. */
export function createEgress(guard: Guard) {
  async function connect(url: URL | null, client: Duplex): Promise<Duplex> {
    if (!url) throw new Blocked("That is not an address.");
    const endpoint = endpointOf(url);
    const address = await guard(endpoint);

    const clientClosed = new AbortController();
    client.once("close", () => clientClosed.abort());
    if (client.destroyed) clientClosed.abort();
    return dial({ ...endpoint, address }, clientClosed.signal);
  }

  return {
    /** Handles `CONNECT host:port`, which clients use for HTTPS. */
    async tunnel(request: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
      client.on("error", () => {});
      try {
        const server = await connect(URL.parse(`http://${request.url}`), client);
        client.write("HTTP/1.1 200 Connected\r\n\r\n");
        server.write(head);
        await Promise.allSettled([pipeline(client, server), pipeline(server, client)]);
      } catch (error) {
        client.end(`HTTP/1.1 ${httpStatusFor(error)} Not connected\r\n\r\n${messageOf(error)}\n`);
      }
    },

    /** Handles a request with an absolute `http://` URL. */
    async forward(request: IncomingMessage, response: ServerResponse): Promise<void> {
      try {
        const url = URL.parse(request.url ?? "");
        if (url?.protocol !== "http:") throw new Blocked("Use CONNECT for anything but http.");
        const server = await connect(url, request.socket);
        const headers = Object.fromEntries(
          Object.entries(request.headers).filter(([name]) => !HOP_BY_HOP_HEADERS.test(name)),
        );
        const outgoing = httpRequest(url, {
          method: request.method,
          headers,
          createConnection: () => server,
        });
        outgoing.on("error", () => response.destroy());
        const upstreamResponse: IncomingMessage = (await once(request.pipe(outgoing), "response"))[0];
        const { connection: _, ...responseHeaders } = upstreamResponse.headers;
        await pipeline(
          upstreamResponse,
          response.writeHead(upstreamResponse.statusCode ?? 502, responseHeaders),
        );
      } catch (error) {
        if (!response.headersSent) response.writeHead(httpStatusFor(error)).end(`${messageOf(error)}\n`);
      }
    },
  };
}
