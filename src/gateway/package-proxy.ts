// Lets a sandbox download packages, but not publish any. It terminates the connection to a package host, reads each
// request, and forwards only those that download.

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { TLSSocket } from "node:tls";
import getRawBody from "raw-body";
import type { Dispatcher } from "undici";
import { messageOf } from "../host/errors.ts";
import type { Authority } from "./authority.ts";
import { Blocked, type Endpoint, endpointOf, httpStatusFor, nameOf } from "./destinations.ts";
import { Downloads } from "./downloads.ts";
import { mask, masked } from "./masking.ts";
import type { PackageHosts } from "./package-hosts.ts";
import { type Registry, registryOf } from "./registries.ts";

/** No credentials of the sandbox's own, and no header that could change the method or the path. */
const REQUEST_HEADERS =
  /^(accept(-encoding)?|user-agent|cache-control|range|if-(range|none-match|modified-since)|git-protocol)$/;
const BODY_HEADERS = /^content-(type|length|encoding)$/;
const RESPONSE_HEADERS =
  /^(content-(type|length|encoding|range|disposition)|accept-ranges|location|link|etag|last-modified|date|age|expires|cache-control|vary|retry-after|x-checksum-\w+)$/;

/** With a token, an answer must come whole and uncompressed, so that an echo of the token can be found in it. */
const PARTIAL_HEADERS = /^(range|if-range|accept-ranges)$/;

const TLS_HANDSHAKE = 0x16;
const MAX_REDIRECTS = 5;
/** For one stage of a run. A client that pipelines could otherwise make the host queue any number. */
const MAX_OPEN_REQUESTS = 2048;

/** Of git's request for a fetch, which lists the commits that it has. */
const MAX_BODY = "1mb";

/** An answer that is kept must be whole, whatever the client has cached. */
const CONDITIONAL_HEADERS = /^(range|if-.*|accept-ranges)$/;

/** With `body`, the request's own has been read. */
type Target = { url: URL; registry?: Registry; body?: Buffer; isKept?: boolean };

/** `onMissing` gets the host of a download that was refused, or that could not be reached. */
export type DownloadListeners = { onDownload?(): void; onMissing?(host: string): void };

/** `refuses` gives the reason for not serving a download. */
type Options = DownloadListeners & {
  downloads?: Downloads;
  isRecording?: boolean;
  refuses?(url: URL): string | undefined;
};

export class PackageProxy {
  readonly #hosts: PackageHosts;
  readonly #authority: () => Promise<Authority>;
  readonly #options: Options;
  #openRequests = 0;

  constructor(hosts: PackageHosts, authority: () => Promise<Authority>, options: Options) {
    this.#options = options;
    this.#hosts = hosts;
    this.#authority = authority;
  }

  /** Handles `CONNECT`. What follows is TLS or, from the relay and some clients, plain HTTP. */
  async terminate({ hostname, port }: Endpoint, client: Duplex, head: Buffer): Promise<void> {
    client.on("error", () => {});
    try {
      const secureContext = await (await this.#authority()).contextFor(hostname);
      client.write("HTTP/1.1 200 Connected\r\n\r\n");
      if (head.length === 0) await once(client, "readable");
      const first: Buffer = head.length > 0 ? head : client.read();
      client.unshift(first);

      const isTls = first[0] === TLS_HANDSHAKE;
      const origin = `${isTls ? "https" : "http"}://${hostname}:${port}`;
      const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) =>
        this.serve(request.url?.startsWith("/") ? URL.parse(origin + request.url) : null, request, response),
      );
      const options = { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] };
      server.emit("connection", isTls ? new TLSSocket(client, options) : client);
    } catch {
      client.destroy();
    }
  }

  /** Handles one request for `url`. */
  async serve(url: URL | null, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (this.#openRequests >= MAX_OPEN_REQUESTS) return void request.socket.destroy();
    this.#openRequests += 1;
    const abandoned = new AbortController();
    response.once("close", () => abandoned.abort());
    try {
      if (!url || URL.parse(`${url.protocol}//${request.headers.host}`)?.origin !== url.origin)
        throw new Blocked("The request's Host is not the host that it was sent to.");
      if (!isDownload(request, url))
        throw new Blocked(`From this sandbox, ${url.host} can only be read. Nothing can be published.`);
      const refusal = this.#options.refuses?.(url);
      if (refusal) throw new Blocked(refusal);
      this.#options.onDownload?.();
      await this.#download(url, request, response, abandoned.signal).catch((error) => {
        if (!response.headersSent) this.#options.onMissing?.(url.host);
        throw error;
      });
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(httpStatusFor(error)).end(`${messageOf(error)}\n`);
    } finally {
      this.#openRequests -= 1;
    }
  }

  async #download(url: URL, request: IncomingMessage, response: ServerResponse, signal: AbortSignal) {
    const { downloads, isRecording } = this.#options;
    const registry = registryOf(url, this.#hosts.registries);
    if (registry) return this.#forward({ url, registry }, request, response, signal);

    const body =
      downloads && request.method === "POST" ? await getRawBody(request, { limit: MAX_BODY }) : undefined;
    const key = Downloads.keyOf(request.method ?? "", url, request.headers, body);
    if (await downloads?.replay(key, response)) return;
    await this.#hosts.check(endpointOf(url));
    if (!downloads || !isRecording) return this.#forward({ url, body }, request, response, signal);

    const answer = await this.#fetch({ url, body, isKept: true }, request);
    const headers = omit(pick(answer.headers, RESPONSE_HEADERS), CONDITIONAL_HEADERS);
    const kept = { status: answer.statusCode, headers, body: answer.body };
    await downloads.record(key, nameOf(endpointOf(url)), kept, response);
  }

  async #forward(target: Target, request: IncomingMessage, response: ServerResponse, signal: AbortSignal) {
    const secrets = target.registry?.secrets ?? [];
    const { statusCode, headers, body } = await this.#fetch(target, request, signal);
    if (secrets.length > 0 && (headers["content-encoding"] ?? "identity") !== "identity") {
      body.on("error", () => {}).destroy();
      throw new Error(
        "The registry compressed its answer unasked, so that cannot be searched for its token.",
      );
    }
    for (const [name, value = ""] of Object.entries(pick(headers, RESPONSE_HEADERS)))
      if (secrets.length === 0 || !PARTIAL_HEADERS.test(name))
        response.setHeader(name, mask(Buffer.from(String(value), "latin1"), secrets).toString("latin1"));
    await pipeline(secrets.length > 0 ? masked(body, secrets) : body, response.writeHead(statusCode));
  }

  /**
   * Many registries redirect to a file store, which the sandbox cannot reach. So a redirect to another origin is
   * followed here, without the token.
   */
  async #fetch({ url, registry, body, isKept }: Target, request: IncomingMessage, signal?: AbortSignal) {
    const { authorization } = registry ?? {};
    const hasBody = request.method === "POST";
    const asked = {
      ...pick(request.headers, REQUEST_HEADERS),
      ...(hasBody && pick(request.headers, BODY_HEADERS)),
    };
    const plain = isKept ? omit(asked, CONDITIONAL_HEADERS) : asked;
    const headers = authorization
      ? { ...omit(asked, PARTIAL_HEADERS), "accept-encoding": "identity" }
      : plain;
    const send = async ({ origin, pathname, search }: URL, more = {}): Promise<Dispatcher.ResponseData> =>
      (await this.#hosts.dispatcher()).request({
        origin,
        path: pathname + search,
        method: hasBody ? "POST" : request.method === "HEAD" ? "HEAD" : "GET",
        headers: { ...headers, ...more },
        body: hasBody ? (body ?? request) : undefined,
        signal,
      });

    let answer = await send(url, authorization ? { authorization } : {});
    for (let from = url, hops = 0; registry && !hasBody && hops < MAX_REDIRECTS; hops += 1) {
      const next = redirectOf(answer, from);
      if (!next || (hops === 0 && next.origin === url.origin)) break;
      await answer.body.dump();
      await this.#hosts.checkRedirect(endpointOf(next));
      answer = await send(next);
      from = next;
    }
    return answer;
  }
}

function isDownload({ method, headers }: IncomingMessage, { pathname, search }: URL): boolean {
  if (method === "GET" || method === "HEAD") return true;
  const isGitFetch = headers["content-type"] === "application/x-git-upload-pack-request";
  return method === "POST" && isGitFetch && pathname.endsWith("/git-upload-pack") && search === "";
}

function redirectOf(
  { statusCode, headers: { location } }: Dispatcher.ResponseData,
  from: URL,
): URL | undefined {
  const isRedirect = statusCode >= 300 && statusCode < 400 && typeof location === "string";
  const next = isRedirect ? URL.parse(location, from.href) : null;
  return next && /^https?:$/.test(next.protocol) ? next : undefined;
}

function pick(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

function omit(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.test(name)));
}
