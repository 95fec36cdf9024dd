import type { SandboxSettings } from "../config/schema.ts";
import { listen } from "../host/sockets.ts";
import type { Backend } from "./backend.ts";
import { type NodeInstall, nodeTools } from "./node-install.ts";

/** No sandbox: a command gets a clean environment, and otherwise all that familiard's own user has. */
export function none({ limits }: SandboxSettings, node: NodeInstall): Backend {
  return {
    diskLimit: limits.disk_mb,
    inside: (host) => host,
    tools: nodeTools([node.program], node.npm),
    expose: (server) => listen(server),
    confine: ({ command, env, path }, host) => ({
      argv: command,
      env: { ...env, PATH: [...path, `${host.tools}/bin`, process.env.PATH].join(":") },
      cwd: host.workspace,
    }),
  };
}
