// The host patterns of `network.setup` and `network.run`, such as `*.example.com` or `10.0.0.5:8080`.

/** `host` is a name, an IP address as written in a URL, `*.name` or `*`. A missing port means 80 and 443. */
export type HostPattern = { host: string; port?: number };

const PATTERN = /^(\*\.)?(\[[\da-f:.]+\]|[\p{L}\d_.-]+|\*)(?::(\d{1,5}))?$/iu;
const WEB_PORTS = [80, 443];

export function parseHostPattern(text: string): HostPattern | undefined {
  const [, wildcard = "", name, port] = PATTERN.exec(text) ?? [];
  const host = name === "*" ? name : name && canonicalHost(name);
  if (!host || (wildcard && host === "*") || Number(port) > 65_535) return undefined;
  return { host: wildcard + host, port: port === undefined ? undefined : Number(port) };
}

/** Normalizes a host: lower case, no trailing dot, and `0x7f.1` written as `127.0.0.1`. */
export function canonicalHost(host: string): string | undefined {
  return URL.parse(`http://${host}`)?.hostname.replace(/\.$/, "");
}

/** Whether one of `patterns` allows every host and port that `inner` matches. */
export function isAllowedBy(inner: HostPattern, patterns: string[]): boolean {
  return patterns.some((text) => {
    const outer = parseHostPattern(text);
    if (!outer) return false;
    const hasHost = outer.host.startsWith("*")
      ? inner.host.endsWith(outer.host.slice(1))
      : inner.host === outer.host;
    return hasHost && portsOf(inner).every((port) => portsOf(outer).includes(port));
  });
}

/** The intersection of two lists of patterns. */
export function intersectHosts(a: string[], b: string[]): string[] {
  const within = (patterns: string[]) => (text: string) => {
    const pattern = parseHostPattern(text);
    return pattern !== undefined && isAllowedBy(pattern, patterns);
  };
  const kept = b.filter(within(a));
  return [...kept, ...a.filter(within(b)).filter((text) => !within(kept)(text))];
}

function portsOf({ port }: HostPattern): number[] {
  return port === undefined ? WEB_PORTS : [port];
}
