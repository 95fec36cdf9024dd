import { listen } from "../../host/sockets.ts";
import type { Backend } from "./sandbox.ts";

/** No sandbox: a command gets a clean environment, and otherwise all that familiard's own user has. */
export const none: Backend = {
  inside: (host) => host,
  tools: {},
  expose: (server) => listen(server),
  confine: ({ command, env }, host) => ({
    argv: command,
    env: { ...env, PATH: `${host.tools}/bin:${process.env.PATH ?? env.PATH}` },
    cwd: host.workspace,
  }),
};
