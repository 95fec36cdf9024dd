// The hosts that one stage of a run can download packages from, and the connections to them.

import type { Dispatcher } from "undici";
import { isAllowedBy } from "../config/host-patterns.ts";
import { dialingDispatcher } from "../host/outbound.ts";
import { Blocked, type Endpoint, endpointOf, type Guard, nameOf } from "./destinations.ts";
import type { Registry } from "./registries.ts";

type Options = {
  registries: Registry[];
  /** As `HOST:PORT`, those that `setup` reached, if `network.packages` keeps them open. */
  reached: string[];
  /** As `HOST:PORT`, those of which the gateway has kept answers. */
  recorded: string[];
  /** The hosts that the stage can reach in any way that it likes, unless `isOnlyRead`. */
  open: string[];
  isOnlyRead?: boolean;
  /** For the stage's own setting, and for `network.setup`. */
  guards: { stage: Guard; setup: Guard };
};

export class PackageHosts {
  readonly registries: Registry[];
  readonly #options: Options;
  readonly #registryHosts: string[];
  /** Each host is resolved once, and only the address that was checked is dialled. */
  readonly #addresses = new Map<string, string>();
  readonly #checked = new Set<string>();
  #dispatcher?: Promise<Dispatcher>;

  constructor(options: Options) {
    this.#options = options;
    this.registries = options.registries;
    this.#registryHosts = options.registries.map(({ url }) => nameOf(endpointOf(url)));
  }

  /** As `HOST:PORT`. */
  get names(): string[] {
    return [...this.#registryHosts, ...this.#options.reached, ...this.#options.recorded];
  }

  get hasAny(): boolean {
    const { open, isOnlyRead = false } = this.#options;
    return this.names.length > 0 || (isOnlyRead && open.length > 0);
  }

  /** Whether the gateway reads the requests to an endpoint. It tunnels to, or refuses, every other. */
  has(endpoint: Endpoint): boolean {
    const { open, isOnlyRead = false } = this.#options;
    const isOpen = isAllowedBy({ host: endpoint.hostname, port: endpoint.port }, open);
    return (
      this.#registryHosts.includes(nameOf(endpoint)) ||
      (isOpen ? isOnlyRead : this.names.includes(nameOf(endpoint)))
    );
  }

  /** Throws unless the stage may read from an endpoint without a registry's help. */
  async check(endpoint: Endpoint): Promise<void> {
    const { reached, guards } = this.#options;
    const name = nameOf(endpoint);
    if (this.#checked.has(name)) return;
    this.#addresses.set(name, await (reached.includes(name) ? guards.setup : guards.stage)(endpoint));
    this.#checked.add(name);
  }

  /** Throws unless a registry may send us on to an endpoint. */
  async checkRedirect(endpoint: Endpoint): Promise<void> {
    const name = nameOf(endpoint);
    if (!this.#addresses.has(name)) this.#addresses.set(name, await this.#options.guards.setup(endpoint));
  }

  dispatcher(): Promise<Dispatcher> {
    this.#dispatcher ??= dialingDispatcher((url) => {
      const endpoint = endpointOf(url);
      const name = nameOf(endpoint);
      // The operator has named a registry, so any address that it has will do.
      const isRegistry = this.#registryHosts.includes(name);
      const address = isRegistry ? endpoint.hostname.replace(/^\[|\]$/g, "") : this.#addresses.get(name);
      if (!address) throw new Blocked(`${url.host} is not a package host.`);
      return { ...endpoint, address };
    });
    return this.#dispatcher;
  }

  async close(): Promise<void> {
    await (await this.#dispatcher)?.destroy();
  }
}
