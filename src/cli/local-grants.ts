// Which of the operator's registries and remote MCP servers `familiard run` gives to a repository on this machine.

import { basename } from "node:path";
import { readTokens, tokenHolders } from "../config/secrets.ts";
import { resolveAddress } from "../environment/git/addresses.ts";
import { grantMcpServers, withTokens } from "../gateway/mcp-servers.ts";
import { grantRegistries, withToken } from "../gateway/registries.ts";
import type { LocalRepository } from "../git/local-repository.ts";
import { webUrlOf } from "../github/transport.ts";
import { type Repo, repoName } from "../run/thread.ts";
import type { LocalContext } from "./local-context.ts";

/** A folder, as opposed to a server. */
const LOCAL_ADDRESS = /^($|[./]|file:)/;
const CREDENTIALS = /(?<=^https?:\/\/)[^/]*@/;

/** A local repository is unknown to GitHub, so its ids are 0. */
export function repoOf({ root, origin }: LocalRepository): Repo {
  return {
    id: 0,
    installationId: 0,
    owner: "local",
    name: basename(root).replace(/[^\w.-]/g, "-"),
    // Nothing here tells whether a clone from a server is of a private repository.
    isPrivate: LOCAL_ADDRESS.test(origin),
  };
}

/** `repos` is matched against the repository on GitHub that this one was cloned from. */
export function localGrants(local: LocalRepository, { config, familiar, tokens, apiUrl }: LocalContext) {
  const name = apiUrl ? nameOnGitHub(local.origin, webUrlOf(apiUrl)) : undefined;
  const repository = { ...repoOf(local), ...name };
  const run = { repository, trust: "maintainer", isFork: false } as const;
  const registries = Object.entries(config.registries).filter(
    ([, entry]) => grantRegistries([entry], run).granted.length > 0,
  );
  const remoteServers = grantMcpServers(familiar.harness.remoteServers, run).granted;

  const granted = tokenHolders({
    registries: Object.fromEntries(registries),
    familiars: [{ ...familiar, harness: { ...familiar.harness, remoteServers } }],
  });
  const withheld = tokenHolders(config).filter(({ what }) => !granted.some((each) => each.what === what));
  return {
    registries: registries.map(([, entry]) => withToken(entry, tokens)),
    mcpServers: withTokens(remoteServers, tokens),
    missingTokens: readTokens(tokens, granted).missing,
    notices: withheld.map(({ what }) =>
      name
        ? `The ${what} is left out. To use it here, put ${repoName(repository)} in its \`repos\`.`
        : `The ${what} is left out, since this repository's \`origin\` is not an address on GitHub that \`repos\` could name.`,
    ),
  };
}

function nameOnGitHub(origin: string, site: URL): Pick<Repo, "owner" | "name"> | undefined {
  if (LOCAL_ADDRESS.test(origin)) return undefined;
  const address = resolveAddress(origin.replace(CREDENTIALS, ""), site.href, site);
  const [owner, name] = (address.kind === "web" && address.fullName?.split("/")) || [];
  return owner && name ? { owner, name } : undefined;
}
