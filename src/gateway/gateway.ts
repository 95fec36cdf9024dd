import { createServer, type Server } from "node:http";
import type { Policy } from "../config/policy.ts";
import type { BlockedHost } from "../run/outcome.ts";
import { cut } from "../text/markdown.ts";
import { Budget, type BudgetOptions } from "./budget.ts";
import { createEgress } from "./egress.ts";
import { ModelProxy, refuse, type Upstream } from "./model-proxy.ts";

const MAX_CONNECTIONS = 256;
const BLOCKED_KEPT = 20;
const LOOPBACK_SERVER = /^(localhost|127\.0\.0\.1):\d+$/i;

export type Stage = "setup" | "harness" | "verify";

type Plan = Pick<BudgetOptions, "spent" | "record"> & {
  model?: Upstream;
  policy: Policy;
  operatorHosts: string[];
};

/** A run's one way out of its sandbox: to its model, and to the hosts that the policy lists. */
export class Gateway {
  readonly budget: Budget;
  readonly model?: ModelProxy;
  readonly #plan: Plan;
  readonly #blocked = new Map<string, BlockedHost>();

  constructor(plan: Plan) {
    const { model } = plan;
    this.#plan = plan;
    this.budget = new Budget({ ...plan, prices: model?.provider.prices?.[model.name] });
    this.model = model && new ModelProxy(model, this.budget);
  }

  get blockedHosts(): BlockedHost[] {
    return [...this.#blocked.values()];
  }

  /** The caller makes the server listen, and closes it. Only the harness is served the model. */
  serverFor(stage: Stage): { server: Server; loopbackHosts: string[] } {
    const { policy, operatorHosts } = this.#plan;
    const setting = stage === "setup" ? "network.setup" : "network.run";
    const egress = createEgress({ hosts: policy[setting], operators: operatorHosts }, setting, (blocked) => {
      const host = cut(blocked.host, 100);
      if (this.#blocked.size < BLOCKED_KEPT) this.#blocked.set(`${setting} ${host}`, { ...blocked, host });
    });

    // A harness that is busy with a command would not notice its connection being closed.
    const server = createServer(
      { noDelay: true, requestTimeout: 0, keepAliveTimeout: 0 },
      (request, response) => {
        if (!request.url?.startsWith("/")) return egress.forward(request, response);
        if (stage === "harness" && this.model) return this.model.serve(request, response);
        return refuse(response, 404, "There is no model here.");
      },
    );
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connect", egress.tunnel);
    return { server, loopbackHosts: policy[setting].filter((host) => LOOPBACK_SERVER.test(host)) };
  }
}
