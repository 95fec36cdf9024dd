// The certificates with which a run's gateway ends TLS. Only that run's sandboxes trust them, and no key is ever stored.

import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const HOUR_MS = 60 * 60_000;

/** A run lasts a day at most. */
const VALID_MS = 48 * HOUR_MS;

export type Authority = { pem: string; contextFor(hostname: string): Promise<SecureContext> };

/** Python 3.13 and later refuse a certificate without the key usages and identifiers that these have. */
export async function createAuthority(): Promise<Authority> {
  const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const [keys, serverKeys] = await Promise.all([newKeys(), newKeys()]);
  const common = {
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - HOUR_MS),
    notAfter: new Date(Date.now() + VALID_MS),
  };
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: "CN=familiard gateway",
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });

  const issue = async (name: string) => {
    const certificate = await x509.X509CertificateGenerator.create({
      ...common,
      subject: "CN=familiard package proxy",
      issuer: root.subject,
      publicKey: serverKeys.publicKey,
      signingKey: keys.privateKey,
      extensions: [
        new x509.SubjectAlternativeNameExtension(alternativeNames(name)),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        await x509.AuthorityKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    const key = KeyObject.from(serverKeys.privateKey).export({ type: "pkcs8", format: "pem" });
    return createSecureContext({ key, cert: certificate.toString("pem") });
  };

  const contexts = new Map<string, Promise<SecureContext>>();
  return {
    pem: root.toString("pem"),
    contextFor(hostname) {
      const context = contexts.get(hostname) ?? issue(hostname.replace(/^\[|\]$/g, ""));
      contexts.set(hostname, context);
      return context;
    },
  };
}

/** Through a proxy, npm checks the certificate of a numeric address against the name `localhost`. */
function alternativeNames(name: string): x509.JsonGeneralNames {
  const dns = (value: string) => ({ type: "dns" as const, value });
  return isIP(name) ? [{ type: "ip", value: name }, dns("localhost")] : [dns(name)];
}
