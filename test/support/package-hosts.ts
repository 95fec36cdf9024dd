import { createServer } from "node:http";
import { listen } from "../../src/host/sockets.ts";
import { untilTestEnds } from "./folders.ts";

/** A server that lists what it was asked, echoes the credentials, and redirects as `?to=` says. `answer` replaces its answers. */
export async function startHost(answer) {
  const seen = [];
  const server = createServer(({ method, url, headers }, response) => {
    const extras = ["authorization", "cookie", "range", "x-http-method-override"].flatMap(
      (name) => headers[name] ?? [],
    );
    const [path, location] = url.split("?to=");
    seen.push([method, path, ...extras].join(" "));
    if (answer) return answer(response);
    response.writeHead(location ? 302 : 200, {
      etag: extras.join(),
      ...(path.endsWith(".gz") && { "content-encoding": "gzip" }),
      ...(location && { location }),
    });
    response.end(extras.join());
  });
  const { url } = untilTestEnds(await listen(server));
  return { seen, url, host: new URL(url).host };
}

/** A command that sends each `[method, host, path, headers]` in a tunnel of its own, and prints the answers. */
export function sending(requests) {
  const script = `(async () => {
    const { hostname: host, port } = new URL(process.env.HTTP_PROXY);
    for (const [method, target, path, headers] of ${JSON.stringify(requests)}) {
      const [tunnel, socket] = await events.once(http.request({ host, port, method: "CONNECT", path: target }).end(), "connect");
      if (tunnel.statusCode !== 200) { console.log("answer", tunnel.statusCode); continue; }
      const request = http.request({ method, path, headers: { host: target, ...headers }, createConnection: () => socket });
      const [answer] = await events.once(request.end(), "response");
      const body = (await answer.toArray()).join("");
      console.log("answer", answer.statusCode, answer.statusCode === 200 ? answer.headers.etag + body : "");
    }
    process.exit();
  })()`;
  return `node -e '${script}'`;
}

export const answersIn = (text) => text.match(/(?<=^answer ).*/gm).map((line) => line.trim());
