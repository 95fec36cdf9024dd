import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";

/** A self-signed certificate for `names`, such as `DNS:a.test`. `path` is its file, for `NODE_EXTRA_CA_CERTS`. */
export async function selfSigned(folder, names) {
  const [key, path] = ["key.pem", "cert.pem"].map((name) => join(folder, name));
  const subject = ["-subj", "/CN=test", "-addext", `subjectAltName=${names}`];
  // rustls refuses a server's certificate that says it is an authority's, as openssl's does by default.
  subject.push("-addext", "basicConstraints=critical,CA:FALSE");
  await execa("openssl", [
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-nodes",
    "-keyout",
    key,
    "-out",
    path,
    ...subject,
  ]);
  return { path, key: await readFile(key), cert: await readFile(path) };
}
