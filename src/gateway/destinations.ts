// Decides whether a sandbox may connect to a host, and guards against server-side request forgery.

import { lookup } from "node:dns/promises";
import ipaddr from "ipaddr.js";
import { canonicalHost, isAllowedBy } from "../config/host-patterns.ts";
import type { BlockedHost } from "../run/outcome.ts";

/**
 * `hosts` is `network.setup` or `network.run`. `operators` are the hosts in the operator's own file, the only ones
 * that may be private addresses.
 */
export type Allowlist = { hosts: string[]; operators: string[] };

export type Resolve = (name: string) => Promise<string[]>;

export const resolve: Resolve = async (name) =>
  (await lookup(name, { all: true })).map(({ address }) => address);

export type Endpoint = { hostname: string; port: number };

export function endpointOf({ hostname, port, protocol }: URL): Endpoint {
  return { hostname: hostname.replace(/\.$/, ""), port: Number(port || (protocol === "https:" ? 443 : 80)) };
}

export function nameOf({ hostname, port }: Endpoint): string {
  return `${hostname}:${port}`;
}

/** The policy does not allow a request. */
export class Blocked extends Error {}

export const httpStatusFor = (error: unknown) => (error instanceof Blocked ? 403 : 502);

/** Returns the address to dial for an endpoint, or throws. */
export type Guard = (endpoint: Endpoint) => Promise<string>;

type Listeners = { onBlocked(blocked: BlockedHost): void; onAllowed?(endpoint: Endpoint): void };

export function createGuard(
  allowlist: Allowlist,
  setting: BlockedHost["setting"],
  listeners: Listeners,
): Guard {
  return async (endpoint) => {
    const { hostname, port } = endpoint;
    const destination = await destinationOf(endpoint, allowlist, resolve);
    if (destination.kind === "unknown") throw new Error(`${hostname} has no address.`);
    if (destination.kind !== "open") {
      const host = port === 443 || port === 80 ? hostname : nameOf(endpoint);
      listeners.onBlocked({ host, setting, isPrivate: destination.kind === "private" });
      throw new Blocked(`${host} is not allowed by ${setting} in the policy.`);
    }
    listeners.onAllowed?.(endpoint);
    return destination.address;
  };
}

export type Destination = { kind: "open"; address: string } | { kind: "unlisted" | "private" | "unknown" };

/**
 * Resolves a host to the one address that may be dialled, or says why there is none. An unlisted name is never
 * resolved, because a DNS query could carry data out.
 */
export async function destinationOf(
  { hostname, port }: Endpoint,
  { hosts, operators }: Allowlist,
  resolve: Resolve,
): Promise<Destination> {
  const host = canonicalHost(hostname);
  if (!host || host.includes("*") || !isAllowedBy({ host, port }, hosts)) return { kind: "unlisted" };

  const literal = host.replace(/^\[|\]$/g, "");
  const addresses = ipaddr.isValid(literal) ? [literal] : await resolve(host).catch(() => []);
  if (addresses.length === 0) return { kind: "unknown" };

  const exactHosts = operators.filter((pattern) => !pattern.startsWith("*"));
  const namesOf = (address: string) => [
    hostOf(address),
    ...(["127.0.0.1", "::1"].includes(address) ? ["localhost"] : []),
  ];
  const isAllowed = (address: string) =>
    isPublic(address) || namesOf(address).some((host) => isAllowedBy({ host, port }, exactHosts));
  // Prefer IPv4, since many servers have no IPv6 route.
  const address = addresses
    .toSorted((a, b) => Number(a.includes(":")) - Number(b.includes(":")))
    .find(isAllowed);
  return address ? { kind: "open", address } : { kind: "private" };
}

/** Azure serves a machine's configuration from this address, which is in no reserved range. */
const AZURE_PLATFORM = "168.63.129.16";
const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

/** IPv6 ranges that embed an IPv4 address, such as 6to4 and NAT64, are not `unicast`, so they are refused entirely. */
function isPublic(text: string): boolean {
  const address = ipaddr.process(text);
  if (address.range() !== "unicast") return false;
  return address.kind() === "ipv4" ? address.toString() !== AZURE_PLATFORM : address.match(GLOBAL_IPV6);
}

function hostOf(address: string): string {
  return canonicalHost(address.includes(":") ? `[${address}]` : address) ?? "";
}
