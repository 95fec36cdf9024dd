import { createServer, type Server } from "node:http";
import type { Policy } from "../config/policy.ts";
import { keepSpan } from "../host/tracing.ts";
import type { BlockedHost } from "../run/outcome.ts";
import { cut } from "../text/markdown.ts";
import type { Authority } from "./authority.ts";
import { Budget, type BudgetOptions } from "./budget.ts";
import { createGuard, endpointOf, nameOf } from "./destinations.ts";
import type { Downloads } from "./downloads.ts";
import { createEgress } from "./egress.ts";
import { isLaterRelease, type PastReleases } from "./later-releases.ts";
import { MCP_PATH, McpProxy, type OnToolCall } from "./mcp-proxy.ts";
import type { McpServer } from "./mcp-servers.ts";
import { ModelProxy, sendError, type Upstream, type WaitOptions } from "./model-proxy.ts";
import { PackageHosts } from "./package-hosts.ts";
import { type DownloadListeners, PackageProxy } from "./package-proxy.ts";
import type { Registry } from "./registries.ts";

const MAX_CONNECTIONS = 256;
const MAX_BLOCKED_HOSTS = 20;
const LOOPBACK_SERVER = /^(localhost|127\.0\.0\.1):\d+$/i;

/** `fork setup` is `setup` on a fork's commit. `baseline` has the hosts of `setup`, but can only download from them.
 * `toolchain` is micromamba's, which gets nothing that a repository's commands have downloaded. */
export type Stage = "setup" | "fork setup" | "baseline" | "toolchain" | "harness" | "verify";

/** `authority` gives the certificate that the stage's commands must trust, if the gateway ends TLS for any host. */
export type StageServer = {
  server: Server;
  /** Tells the server the address at which the sandbox reaches it. */
  setOwnAddress(url: string): void;
  loopbackHosts: string[];
  authority?: () => Promise<string>;
};

type GatewayOptions = Pick<BudgetOptions, "spent" | "record"> &
  WaitOptions & {
    model?: Upstream;
    policy: Policy;
    operatorHosts: string[];
    registries?: Registry[];
    mcpServers?: McpServer[];
    onToolCall?: OnToolCall;
    /** With a fork's code in the sandbox, every host is only read. */
    isFork?: boolean;
    /** With this, `setup` can only download, `network.packages` is not for the harness, and nothing gets a later release of the project. */
    pastReleases?: PastReleases;
    onLaterRelease?(url: URL): void;
  };

/** With `onBlocked`, a refused host is passed to it, and not listed in `blockedHosts`. `onReached` gets `HOST:PORT`. */
type Listeners = DownloadListeners & { onBlocked?(host: string): void; onReached?(host: string): void };

/** A run's only way out of its sandbox. It proxies to the run's model, MCP servers and package hosts, and the hosts that the policy allows. */
export class Gateway {
  readonly budget: Budget;
  readonly model?: ModelProxy;
  readonly mcp: McpProxy;
  /** What every stage is served without asking its host. The stage `baseline` adds to it. */
  downloads?: Downloads;
  readonly #options: GatewayOptions;
  readonly #blocked = new Map<string, BlockedHost>();
  #reachedBySetup: string[] = [];
  #authority?: Promise<Authority>;

  constructor(options: GatewayOptions) {
    const { model } = options;
    this.#options = options;
    this.budget = new Budget({ ...options, costOf: model?.costOf });
    this.model = model && new ModelProxy(model, this.budget, options);
    this.mcp = new McpProxy(options.mcpServers ?? [], options.onToolCall);
  }

  get blockedHosts(): BlockedHost[] {
    return [...this.#blocked.values()];
  }

  noteBlocked(blocked: BlockedHost): void {
    if (this.#blocked.size < MAX_BLOCKED_HOSTS)
      this.#blocked.set(`${blocked.setting} ${blocked.host}`, blocked);
  }

  /** The hosts that a harness can download from, for its prompt. */
  get packageHosts(): string[] {
    const registries = (this.#options.registries ?? []).map(({ url }) => url.href);
    return [...registries, ...this.#readableIn("harness").map((name) => name.replace(/:443$/, ""))];
  }

  /** Later stages may be able to download from these hosts. Pass only those that the mainline's `setup` reached. */
  keepReadable(reachedBySetup: string[]): void {
    this.#reachedBySetup = reachedBySetup;
  }

  #readableIn(stage: Stage): string[] {
    const { policy, pastReleases } = this.#options;
    if (pastReleases && stage === "harness") return [];
    return stage === "fork setup" || policy["network.packages"] ? this.#reachedBySetup : [];
  }

  /** Creates the server for one stage. The caller starts and closes it. Only the harness stage can reach the model and MCP servers. */
  serverFor(stage: Stage, listeners: Listeners = {}): StageServer {
    const { policy, registries = [], isFork = false, pastReleases } = this.#options;
    const downloads = stage === "toolchain" ? undefined : this.downloads;
    const setting = ["setup", "baseline", "toolchain"].includes(stage) ? "network.setup" : "network.run";
    const guards = {
      stage: this.#guardFor(setting, listeners),
      setup: this.#guardFor("network.setup", { onBlocked: listeners.onBlocked }),
    };
    const egress = createEgress(guards.stage);
    const hosts = new PackageHosts({
      registries,
      reached: this.#readableIn(stage),
      open: policy[setting],
      recorded: [...(downloads?.hosts ?? [])],
      isOnlyRead:
        stage === "baseline" ||
        (isFork && setting === "network.run") ||
        (stage === "setup" && pastReleases !== undefined),
      guards,
    });
    const packages = new PackageProxy(hosts, () => this.#certificates(), {
      ...listeners,
      downloads,
      refuses: (url) => {
        const isLater = pastReleases !== undefined && isLaterRelease(url, pastReleases);
        if (isLater) this.#options.onLaterRelease?.(url);
        return isLater
          ? "This is a later release of the project whose history is being replayed."
          : undefined;
      },
      isRecording: stage === "baseline",
    });

    // Some programs ignore `NO_PROXY`, and ask the gateway to be their proxy to the gateway.
    let ownHost: string | undefined;
    const tunnelledToItself = new WeakSet<object>();

    const inStepsSpan = keepSpan();

    // No timeouts: a harness that is busy with a long command would not notice that its idle connection was closed.
    const server = createServer(
      { noDelay: true, requestTimeout: 0, keepAliveTimeout: 0 },
      (request, response) => {
        if (request.url?.startsWith(`http://${ownHost}/`))
          request.url = request.url.slice(`http://${ownHost}`.length);
        if (stage === "harness" && request.url?.startsWith(MCP_PATH))
          return this.mcp.serve(request, response);
        if (request.url?.startsWith("/"))
          return stage === "harness" && this.model
            ? inStepsSpan(() => this.model?.serve(request, response))
            : sendError(response, 404, "There is no model here.");
        const url = URL.parse(request.url ?? "");
        return url?.protocol === "http:" && hosts.has(endpointOf(url))
          ? packages.serve(url, request, response)
          : egress.forward(request, response);
      },
    );
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connect", (request, client, head) => {
      if (request.url === ownHost && head.length === 0 && !tunnelledToItself.has(client)) {
        tunnelledToItself.add(client);
        client.write("HTTP/1.1 200 Connected\r\n\r\n");
        return server.emit("connection", client);
      }
      const url = URL.parse(`http://${request.url}`);
      return url && hosts.has(endpointOf(url))
        ? packages.terminate(endpointOf(url), client, head)
        : egress.tunnel(request, client, head);
    });
    server.once("close", () => hosts.close());

    return {
      server,
      setOwnAddress(url) {
        ownHost = new URL(url).host;
      },
      loopbackHosts: [...new Set([...policy[setting], ...hosts.names])].filter((host) =>
        LOOPBACK_SERVER.test(host),
      ),
      authority: hosts.hasAny ? async () => (await this.#certificates()).pem : undefined,
    };
  }

  #guardFor(setting: BlockedHost["setting"], { onBlocked, onReached }: Listeners) {
    const { policy, operatorHosts } = this.#options;
    return createGuard({ hosts: policy[setting], operators: operatorHosts }, setting, {
      onAllowed: (endpoint) => onReached?.(nameOf(endpoint)),
      onBlocked: (blocked) => {
        const host = cut(blocked.host, 100);
        if (onBlocked) onBlocked(host);
        else this.noteBlocked({ ...blocked, host });
      },
    });
  }

  /** The library for certificates is large, and is loaded only by a run that has package hosts. */
  #certificates(): Promise<Authority> {
    this.#authority ??= import("./authority.ts").then(({ createAuthority }) => createAuthority());
    return this.#authority;
  }
}
