import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { rootCertificates } from "node:tls";

/**
 * Makes git trust the certificates that Node trusts, so that a private CA needs only `NODE_EXTRA_CA_CERTS`.
 * `GIT_SSL_CAINFO` replaces git's root certificates, so the file must include Node's roots too.
 */
export async function shareCertificates(folder: string): Promise<void> {
  const { NODE_EXTRA_CA_CERTS, GIT_SSL_CAINFO } = process.env;
  if (!NODE_EXTRA_CA_CERTS || GIT_SSL_CAINFO) return;
  const path = join(folder, "certificates.pem");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(path, [...rootCertificates, await readFile(NODE_EXTRA_CA_CERTS, "utf8")].join("\n"));
  process.env.GIT_SSL_CAINFO = path;
}
