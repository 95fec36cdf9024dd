// The container images for which familiard can start a server.

const SERVERS = [
  { name: "postgres", pattern: /^postgres(ql)?$/, port: 5432 },
  { name: "mysql", pattern: /^(mysql(-server)?|mariadb)$/, port: 3306 },
  { name: "redis", pattern: /^(redis|valkey)$/, port: 6379 },
  { name: "mongodb", pattern: /^mongo(db(-community-server)?)?$/, port: 27_017 },
];

/** The server, version and port of an image such as `postgres:15-alpine`. With no version in its tag, any will do. */
export function imageOf(image: string): { name: string; version: string; port: number } | undefined {
  const [, repository = "", tag = ""] =
    /([\w.-]+)(?::([\w.-]+))?(?:@.*)?$/.exec(image.replace(/^[^@]*\//, "")) ?? [];
  const server = SERVERS.find(({ pattern }) => pattern.test(repository));
  // These two are forks, whose versions are not those of the server that stands in for them.
  const isFork = ["mariadb", "valkey"].includes(repository);
  const version = isFork ? "" : (/^\d+/.exec(tag)?.[0] ?? "");
  return server && { name: server.name, version, port: server.port };
}
