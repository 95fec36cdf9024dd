// What a submodule's address may lead to. It is a repository's own text, and on a pull request it may be a stranger's.

/** `fullName` is `owner/name` in lower case, for a repository on the App's own GitHub. */
export type Address = { kind: "web"; url: URL; fullName?: string } | { kind: "refused"; reason: string };

const SCP_LIKE = /^(?:[\w.-]+@)?([\w.-]+):(?!\/\/|:)\/?(.*)$/;

/** `parent` is the address of the repository that has the submodule, and `site` is GitHub's. */
export function resolveAddress(address: string | undefined, parent: string, site: URL): Address {
  if (!address) return { kind: "refused", reason: "`.gitmodules` has no address for it" };
  const isRelative = /^\.\.?\//.test(address);
  const written = isRelative
    ? URL.parse(address, `${parent.replace(/\/+$/, "")}/`)
    : URL.parse(address.replace(SCP_LIKE, "ssh://$1/$2"));

  // GitHub serves over HTTPS whatever it serves over SSH.
  const isGitHubAlias =
    written?.hostname.toLowerCase() === site.hostname && /^(ssh|git):$/.test(written.protocol);
  const url = isGitHubAlias ? URL.parse(site.origin + written.pathname) : written;
  if (!url || !/^https?:$/.test(url.protocol))
    return { kind: "refused", reason: "its address is not an HTTP or HTTPS one" };
  if (url.password) return { kind: "refused", reason: "its address holds a password" };

  const plain = new URL(url.origin + url.pathname.replace(/\/+$/, ""));
  const fullName = /^\/([\w.-]+\/[\w.-]+?)(?:\.git)?$/.exec(plain.pathname)?.[1]?.toLowerCase();
  return { kind: "web", url: plain, fullName: plain.host === site.host ? fullName : undefined };
}

/** Every character that can go on a repository's name. */
const NAME_CHARACTERS = [..."abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."];

/**
 * Git configuration that makes each usual address of the repository `fullName` lead to the local `path`, which is
 * without its `.git`. `insteadOf` matches any address that starts the same, and the longest match wins. So a rule that
 * changes nothing keeps `acme/lib-extra` from being taken for `acme/lib`.
 */
export function redirection(fullName: string, path: string, site: URL): string {
  const rule = (to: string, from: string) =>
    `[url ${JSON.stringify(to)}]\ninsteadOf = ${JSON.stringify(from)}\n`;
  const prefixes = [`${site.origin}/`, `ssh://git@${site.hostname}/`, `git@${site.hostname}:`];
  const addresses = new Set(
    prefixes.flatMap((prefix) => [prefix + fullName, prefix + fullName.toLowerCase()]),
  );
  return [...addresses]
    .flatMap((address) => [
      rule(`file://${path}`, address),
      rule(`file://${path}.git`, `${address}.git`),
      ...NAME_CHARACTERS.map((next) => rule(address + next, address + next)),
    ])
    .join("");
}
