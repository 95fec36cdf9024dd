import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { destinationOf } from "../src/gateway/destinations.ts";
import { HARNESS_CONFIGURATION } from "../src/harness/drivers.ts";
import { INSTRUCTION_FILES } from "../src/harness/instructions.ts";
import { leadsOut, protectedBy } from "../src/publish/protected-paths.ts";

fc.configureGlobal({ seed: 5, numRuns: 500 });

// Nothing here opens a connection: the rules are a function, and the resolver is ours.
describe("the address rules", () => {
  const ANY = { hosts: ["*"], operators: ["*"] };
  const kindOf = async (hostname, allowance, found = [], port = 443) =>
    (await destinationOf({ hostname, port }, allowance, async () => found)).kind;

  const byte = fc.nat(255);
  const inRange = (first, second = byte) => fc.tuple(fc.constant(first), second, byte, byte);
  const between = (min, max) => fc.integer({ min, max });
  const reserved = fc.oneof(
    inRange(127),
    inRange(10),
    inRange(0),
    inRange(169, between(254, 254)),
    inRange(192, between(168, 168)),
    inRange(172, between(16, 31)),
    inRange(100, between(64, 127)),
  );

  test("refuse a private address in every spelling, and behind any name", async () => {
    await fc.assert(
      fc.asyncProperty(reserved, async (bytes) => {
        const number = bytes.reduce((sum, each) => sum * 256 + each);
        const groups = `${(number >>> 16).toString(16)}:${(number & 0xffff).toString(16)}`;
        const six = [
          `::ffff:${bytes.join(".")}`,
          `::ffff:${groups}`,
          `::${groups}`,
          `64:ff9b::${groups}`,
          `2002:${groups}::`,
        ];
        const four = [
          bytes.join("."),
          `${bytes.join(".")}.`,
          `${number}`,
          `0x${number.toString(16)}`,
          bytes.map((each) => `0${each.toString(8)}`).join("."),
        ];
        for (const spelling of [...four, ...six.map((address) => `[${address}]`)])
          expect(await kindOf(spelling, ANY)).toBe("private");
        for (const address of [four[0], ...six, "::1", "fd00:ec2::254", "fe80::1"])
          expect(await kindOf("example.com", ANY, [address])).toBe("private");
      }),
    );
  });

  test("open one that the operator's own file names, on that port alone", async () => {
    const hosts = ["10.0.0.5:8080", "10.0.0.5:22"];
    expect(await kindOf("10.0.0.5", { hosts, operators: ["10.0.0.5:8080"] }, [], 8080)).toBe("open");
    expect(await kindOf("10.0.0.5", { hosts, operators: ["10.0.0.5:8080", "*:22"] }, [], 22)).toBe("private");
  });

  test("take the operator's localhost for its addresses, and for no other", async () => {
    const local = { hosts: ["localhost:8080"], operators: ["localhost:8080"] };
    expect(await kindOf("localhost", local, ["::1", "127.0.0.1"], 8080)).toBe("open");
    expect(await kindOf("localhost", local, ["10.0.0.5"], 8080)).toBe("private");
  });

  test("look a listed name up once and give that address, and never look up another", async () => {
    const asked = [];
    const resolve = async (name) => asked.push(name) && ["10.0.0.1", "93.184.215.14"];
    const allowance = { hosts: ["*.example.com"], operators: [] };
    expect(await destinationOf({ hostname: "A.Example.com.", port: 443 }, allowance, resolve)).toEqual({
      kind: "open",
      address: "93.184.215.14",
    });
    for (const hostname of ["notexample.com", "a.example.com.evil.test"])
      expect(await destinationOf({ hostname, port: 443 }, allowance, resolve)).toEqual({ kind: "unlisted" });
    expect(asked).toEqual(["a.example.com"]);
  });
});

describe("protected paths", () => {
  const isProtected = protectedBy(["infra/", "*.pem", "/Makefile", "deploy/**/*.yml", "a (1).txt"]);
  const known = fc.constantFrom(
    ".github/workflows/ci.yml",
    ".github/workflows/a\nb.yml",
    ".github",
    "docs/CODEOWNERS",
    ".github/familiars.yml",
    ".gitmodules",
    "a/infra/b/c",
    "a/.b/key.pem",
    "Makefile",
    "deploy/x.yml",
    "a (1).txt",
  );

  test("match in any letter case, and in any spelling that a file system takes for the same", () => {
    const disguises = [
      String,
      (path) => path.replaceAll("/", "\\"),
      (path) => `${path}. `,
      (path) => path.replace(/\w/, "$&\u200c"),
      (path) => path.replace("/", "./"),
    ];
    fc.assert(
      fc.property(fc.mixedCase(known), fc.constantFrom(...disguises), (path, disguise) =>
        isProtected(disguise(path)),
      ),
    );
  });

  test("match through a chain of links", () => {
    fc.assert(
      fc.property(
        fc.uniqueArray(fc.stringMatching(/^x[a-z]{1,5}$/), { minLength: 1, maxLength: 5 }),
        (names) => {
          const links = names.map((target, index) => ({ path: names[index - 1] ?? ".github", target }));
          const file = `${names.at(-1)}/workflows/ci.yml`;
          expect([
            protectedBy([], links)(file),
            protectedBy([])(file),
            protectedBy([], links)(`${names.at(-1)}/logo.png`),
          ]).toEqual([true, false, false]);
        },
      ),
    );
  });

  test("include all that any harness loads, and nothing ordinary", () => {
    expect([...HARNESS_CONFIGURATION, ...INSTRUCTION_FILES].filter((path) => !isProtected(path))).toEqual([]);
    expect(
      [
        "src/a.ts",
        ".github/ISSUE_TEMPLATE/bug.md",
        "a/Makefile",
        "infrared/x",
        "deploy/x.sh",
        ".pint",
      ].filter(isProtected),
    ).toEqual([]);
    expect(
      ["/etc/passwd", "../../x", "../.git/config", "up/../x", "up/.git/config", "./../b"].map((target) =>
        leadsOut({ path: "a/link", target }),
      ),
    ).toEqual([true, true, true, true, true, false]);
  });
});
