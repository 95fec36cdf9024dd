// Fetching from an address that a repository wrote, with no credentials. Every connection goes through the egress proxy
// that `setup` has, so a redirect or an LFS server's link obeys `network.setup` as well, and reaches no private address.

import { createServer } from "node:http";
import {
  type Allowlist,
  createGuard,
  destinationOf,
  endpointOf,
  resolve,
} from "../../gateway/destinations.ts";
import { createEgress } from "../../gateway/egress.ts";
import { fetchCommit } from "../../git/fetch-commit.ts";
import { type Fetch, LfsClient } from "../../git/lfs-client.ts";
import { listen } from "../../host/sockets.ts";
import { PermanentError } from "../../run/errors.ts";
import { inlineCode } from "../../text/markdown.ts";
import type { Source } from "./sources.ts";

/** Why the policy keeps a run from `url`, if it does. That holds for what is cached from there too. */
export async function guestRefusal(url: URL, allowlist: Allowlist): Promise<string | undefined> {
  const { kind } = await destinationOf(endpointOf(url), allowlist, resolve);
  const host = inlineCode(url.host);
  return {
    open: undefined,
    unlisted: `${host} is not in \`network.setup\``,
    private: `${host} is a private address, which only the operator's \`network.setup\` can allow`,
    unknown: `${host} has no address`,
  }[kind];
}

/** `hint` is added to the reason when the server does not give a guest the repository. */
export function guestAccess(
  url: URL,
  allowlist: Allowlist,
  hint: string,
): Pick<Source, "fetchCommit" | "downloads"> {
  return {
    async fetchCommit(cwd, commit, signal) {
      await using proxy = await startProxy(allowlist);
      await fetchCommit(commit, { remote: { url: url.href, proxy: proxy.url } }, { cwd, signal }).catch(
        (error) => {
          const [blocked] = proxy.blocked;
          if (blocked)
            throw new PermanentError(
              `it leads to ${inlineCode(blocked)}, which \`network.setup\` does not allow`,
            );
          throw error instanceof PermanentError ? new PermanentError(error.message + hint) : error;
        },
      );
    },

    async *downloads(objects, signal) {
      await using proxy = await startProxy(allowlist);
      const undici = await import("undici");
      const dispatcher = new undici.ProxyAgent(proxy.url);
      const fetch: Fetch = (address, init) => undici.fetch(address, { ...init, dispatcher });
      try {
        yield* new LfsClient({ url: url.href, fetch, signal }).downloads(objects);
      } finally {
        await dispatcher.destroy();
      }
    },
  };
}

async function startProxy(allowlist: Allowlist) {
  const blocked: string[] = [];
  const egress = createEgress(
    createGuard(allowlist, "network.setup", { onBlocked: ({ host }) => blocked.push(host) }),
  );
  const server = createServer(egress.forward).on("connect", egress.tunnel);
  return Object.assign(await listen(server), { blocked });
}
