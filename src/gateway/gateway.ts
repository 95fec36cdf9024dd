import { createServer, type Server } from "node:http";
import type { Policy } from "../config/policy.ts";
import type { BlockedHost } from "../run/outcome.ts";
import { cut } from "../text/markdown.ts";
import { Budget, type BudgetOptions } from "./budget.ts";
import { createEgress } from "./egress.ts";
import { ModelProxy, sendError, type Upstream } from "./model-proxy.ts";

const MAX_CONNECTIONS = 256;
const MAX_BLOCKED_HOSTS = 20;
const LOOPBACK_SERVER = /^(localhost|127\.0\.0\.1):\d+$/i;

export type Stage = "setup" | "harness" | "verify";

/** `authority` gives the certificate that the stage's commands must trust, if the gateway ends TLS for any host. */
export type StageServer = { server: Server; loopbackHosts: string[]; authority?: () => Promise<string> };

type GatewayOptions = Pick<BudgetOptions, "spent" | "record"> & {
  model?: Upstream;
  policy: Policy;
  operatorHosts: string[];
};

/** A run's only way out of its sandbox. It proxies to the run's model, and to the hosts that the policy allows. */
export class Gateway {
  readonly budget: Budget;
  readonly model?: ModelProxy;
  readonly #options: GatewayOptions;
  readonly #blocked = new Map<string, BlockedHost>();

  constructor(options: GatewayOptions) {
    const { model } = options;
    this.#options = options;
    this.budget = new Budget({ ...options, prices: model?.provider.prices?.[model.name] });
    this.model = model && new ModelProxy(model, this.budget);
  }

  get blockedHosts(): BlockedHost[] {
    return [...this.#blocked.values()];
  }

  /**
   * Creates the server for one stage. The caller starts and closes it. Only the harness stage can reach the model.
   * With `onBlocked`, a refused host is told to that, and not listed in `blockedHosts`.
   */
  serverFor(stage: Stage, onBlocked?: (host: string) => void): StageServer {
    const { policy, operatorHosts } = this.#options;
    const setting = stage === "setup" ? "network.setup" : "network.run";
    const egress = createEgress({ hosts: policy[setting], operators: operatorHosts }, setting, (blocked) => {
      const host = cut(blocked.host, 100);
      if (onBlocked) onBlocked(host);
      else if (this.#blocked.size < MAX_BLOCKED_HOSTS)
        this.#blocked.set(`${setting} ${host}`, { ...blocked, host });
    });

    // No timeouts: a harness that is busy with a long command would not notice that its idle connection was closed.
    const server = createServer(
      { noDelay: true, requestTimeout: 0, keepAliveTimeout: 0 },
      (request, response) => {
        if (!request.url?.startsWith("/")) return egress.forward(request, response);
        if (stage === "harness" && this.model) return this.model.serve(request, response);
        return sendError(response, 404, "There is no model here.");
      },
    );
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connect", egress.tunnel);
    return { server, loopbackHosts: policy[setting].filter((host) => LOOPBACK_SERVER.test(host)) };
  }
}
