// Each of these gives a rig its blob store, and returns a function that takes that down or brings it back.

import { once } from "node:events";
import { mkdir, rename, symlink, writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { pathToFileURL } from "node:url";

/** The blobs' folder is a link. While it leads to a file, every read, write and removal fails. */
export async function breakableFolder({ folder, env }) {
  const [blobs, working, broken] = ["blobs", "working", "broken"].map((name) => join(folder, name));
  const pointAt = (target) => symlink(target, `${blobs}.new`).then(() => rename(`${blobs}.new`, blobs));
  await Promise.all([mkdir(working), writeFile(broken, ""), pointAt(working)]);
  env.FAMILIARD_BLOB_URL = pathToFileURL(blobs).href;
  return (isDown) => pointAt(isDown ? broken : working);
}

/** S3 is reached through a relay. While that is down it drops every connection, also in the middle of a blob. */
export async function breakableS3({ env }) {
  const { hostname, port } = new URL(env.AWS_ENDPOINT_URL_S3);
  const clients = new Set();
  let isRefusing = false;
  const relay = createServer((client) => {
    if (isRefusing) return client.destroy();
    clients.add(client);
    pipeline(client, connect(port, hostname), client)
      .catch(() => {})
      .finally(() => clients.delete(client));
  });
  await once(relay.listen(0, "127.0.0.1").unref(), "listening");
  env.AWS_ENDPOINT_URL_S3 = `http://127.0.0.1:${relay.address().port}`;
  return (isDown) => {
    isRefusing = isDown;
    if (isDown) for (const client of clients) client.destroy();
  };
}
