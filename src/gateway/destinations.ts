import ipaddr from "ipaddr.js";
import { canonicalHost, isAllowedBy } from "../config/host-patterns.ts";

/** `hosts` is a list of the policy. `operators` are the hosts in the operator's own file. */
export type Allowance = { hosts: string[]; operators: string[] };

export type Resolve = (name: string) => Promise<string[]>;

export type Destination = { kind: "open"; address: string } | { kind: "unlisted" | "private" | "unknown" };

/** The one address to dial for a host, or why there is none. A name that is not listed is not even looked up. */
export async function destinationOf(
  { hostname, port }: { hostname: string; port: number },
  { hosts, operators }: Allowance,
  resolve: Resolve,
): Promise<Destination> {
  const host = canonicalHost(hostname);
  if (!host || host.includes("*") || !isAllowedBy({ host, port }, hosts)) return { kind: "unlisted" };

  const literal = host.replace(/^\[|\]$/g, "");
  const found = ipaddr.isValid(literal) ? [literal] : await resolve(host).catch(() => []);
  if (found.length === 0) return { kind: "unknown" };

  const named = operators.filter((pattern) => !pattern.startsWith("*"));
  const namesOf = (address: string) => [
    hostOf(address),
    ...(["127.0.0.1", "::1"].includes(address) ? ["localhost"] : []),
  ];
  const isOpen = (address: string) =>
    isPublic(address) || namesOf(address).some((host) => isAllowedBy({ host, port }, named));
  // IPv4 first, since many servers have no route for the other.
  const address = found.toSorted((a, b) => Number(a.includes(":")) - Number(b.includes(":"))).find(isOpen);
  return address ? { kind: "open", address } : { kind: "private" };
}

/** Azure serves a machine's configuration from this address, which is in no reserved range. */
const AZURE_PLATFORM = "168.63.129.16";
const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

/** IPv6 ranges that carry an IPv4 address, such as 6to4 and NAT64, are not `unicast`, and so are refused whole. */
function isPublic(text: string): boolean {
  const address = ipaddr.process(text);
  if (address.range() !== "unicast") return false;
  return address.kind() === "ipv4" ? address.toString() !== AZURE_PLATFORM : address.match(GLOBAL_IPV6);
}

function hostOf(address: string): string {
  return canonicalHost(address.includes(":") ? `[${address}]` : address) ?? "";
}
