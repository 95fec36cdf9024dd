import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { rootCertificates } from "node:tls";

/** Has git trust what Node trusts, so that `NODE_EXTRA_CA_CERTS` is all that a private CA takes. Git's own setting replaces its roots. */
export async function shareCertificates(folder: string): Promise<void> {
  const { NODE_EXTRA_CA_CERTS, GIT_SSL_CAINFO } = process.env;
  if (!NODE_EXTRA_CA_CERTS || GIT_SSL_CAINFO) return;
  const path = join(folder, "certificates.pem");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(path, [...rootCertificates, await readFile(NODE_EXTRA_CA_CERTS, "utf8")].join("\n"));
  process.env.GIT_SSL_CAINFO = path;
}
