import type { SandboxSettings } from "../config/schema.ts";
import { listen } from "../host/sockets.ts";
import type { Backend } from "./backend.ts";
import { type NodeInstall, nodeTools } from "./node-install.ts";

/** No isolation. A command gets a clean environment, but can do everything that familiard's own user can. */
export function none({ limits }: SandboxSettings, node: NodeInstall): Backend {
  return {
    identity: "none",
    hasFixedPaths: false,
    diskLimitMb: limits.disk_mb,
    inside: (host) => host,
    tools: nodeTools([node.program], node),
    expose: (server) => listen(server),
    wrap: ({ command, env, path }, host) => ({
      argv: command,
      env: { ...env, PATH: [...path, `${host.tools}/bin`, process.env.PATH].join(":") },
      cwd: host.workspace,
    }),
  };
}
