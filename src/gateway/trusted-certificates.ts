// The certificates that the programs in a sandbox trust, in the formats that they read.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";

/** The system's bundle on Debian and Alpine, on Red Hat, and on macOS. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/cert.pem",
];
const CERTIFICATE = /(?<=-----BEGIN CERTIFICATE-----)[\w\s+/=]+(?=-----END CERTIFICATE-----)/g;

/** Certificates in DER, as base64. `extra` are those of `NODE_EXTRA_CA_CERTS` that Node does not have already. */
type ServerTrust = { all: string[]; extra: string[] };

let cached: { path: string | undefined; trust: ServerTrust } | undefined;

export const TRUST_FILES = {
  extra: "ca-extra.pem",
  bundle: "ca-bundle.pem",
  keyStore: "ca-bundle.jks",
  wgetSettings: "wgetrc",
};

/**
 * The files that make a sandbox trust the server's private CA, and the gateway's own `authority`, which is in PEM.
 * With neither there are none, and each program keeps its own roots. The sandbox has them in `folder`.
 */
export function trustFiles(folder: string, authority?: string): Record<string, Buffer> | undefined {
  if (!process.env.NODE_EXTRA_CA_CERTS && !authority) return undefined;
  const { all, extra } = serverTrust();
  const own = certificatesIn(authority ?? "");
  return {
    [TRUST_FILES.extra]: Buffer.from(toPem([...extra, ...own])),
    // For all but Node, a file replaces the program's roots. So it must hold the public ones too.
    [TRUST_FILES.bundle]: Buffer.from(toPem([...all, ...own])),
    [TRUST_FILES.keyStore]: toKeyStore([...all, ...own]),
    // wget reads no variable that names certificates.
    [TRUST_FILES.wgetSettings]: Buffer.from(`ca_certificate = ${folder}/${TRUST_FILES.bundle}\n`),
  };
}

function serverTrust(): ServerTrust {
  const path = process.env.NODE_EXTRA_CA_CERTS;
  if (cached && cached.path === path) return cached.trust;

  const roots = new Set(rootCertificates.flatMap(certificatesIn));
  const extra = readCertificates(path).filter((certificate) => !roots.has(certificate));
  const all = [...new Set([...roots, ...SYSTEM_BUNDLES.flatMap(readCertificates), ...extra])];
  cached = { path, trust: { all, extra } };
  return cached.trust;
}

/** Only the certificates are taken, since such a file sometimes holds a private key too. */
function readCertificates(path: string | undefined): string[] {
  try {
    return path ? certificatesIn(readFileSync(path, "utf8")) : [];
  } catch {
    // Node has warned of a file of its own that it cannot read, and a system has only some of the bundles.
    return [];
  }
}

function certificatesIn(pem: string): string[] {
  return (pem.match(CERTIFICATE) ?? []).map((body) => body.replace(/\s/g, ""));
}

function toPem(certificates: string[]): string {
  const wrapped = certificates.map((body) => body.replace(/.{1,64}/g, "$&\n"));
  return wrapped.map((body) => `-----BEGIN CERTIFICATE-----\n${body}-----END CERTIFICATE-----\n`).join("");
}

/** Java reads no PEM. Every version reads a JKS file, and `keytool` need not be on the worker to write one. */
function toKeyStore(certificates: string[]): Buffer {
  const integer = (value: number, size: number) =>
    Buffer.from(value.toString(16).padStart(size * 2, "0"), "hex");
  const sized = (bytes: Buffer, size: number) => [integer(bytes.length, size), bytes];
  const [magic, version, trustedEntry, createdAt] = [0xfeedfeed, 2, 2, 0];

  const body = Buffer.concat([
    ...[magic, version, certificates.length].map((value) => integer(value, 4)),
    ...certificates.flatMap((certificate, index) => [
      integer(trustedEntry, 4),
      ...sized(Buffer.from(`ca-${index}`), 2),
      integer(createdAt, 8),
      ...sized(Buffer.from("X.509"), 2),
      ...sized(Buffer.from(certificate, "base64"), 4),
    ]),
  ]);
  // The format ends with this checksum. The password is the one that Java's own `cacerts` has.
  const password = Buffer.from("changeit", "utf16le").swap16();
  return Buffer.concat([
    body,
    createHash("sha1").update(password).update("Mighty Aphrodite").update(body).digest(),
  ]);
}
