// Which of a harness's remote MCP servers a run gets.

import type { RemoteMcpServer } from "../config/schema.ts";
import { involvesOutsider } from "../run/access.ts";
import { matchesRepo, type Reader } from "./registries.ts";

/** A remote server with its token, which never enters the sandbox. */
export type McpServer = Pick<RemoteMcpServer, "url" | "tools" | "trusted"> & { name: string; token?: string };

type Entries = Record<string, RemoteMcpServer>;

/** The entries that a run may use, and a note if any was withheld from it. */
export function grantMcpServers(entries: Entries, run: Reader): { granted: Entries; notes: string[] } {
  const matching = Object.entries(entries).filter(([, { repos }]) => matchesRepo(repos, run.repository));
  if (matching.length === 0 || !involvesOutsider(run))
    return { granted: Object.fromEntries(matching), notes: [] };
  return {
    granted: {},
    notes: ["Remote MCP servers are withheld from an outsider's run, and on a fork's pull request."],
  };
}

export function withTokens(entries: Entries, tokens: Record<string, string>): McpServer[] {
  return Object.entries(entries).map(([name, { url, tools, trusted, token_env }]) => ({
    name,
    url,
    tools,
    trusted,
    token: token_env && tokens[token_env],
  }));
}
