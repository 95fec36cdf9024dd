// Runs inside the sandbox as git's `filter.lfs.process`, since git-lfs may not be there: `lfs-filter.mjs FOLDER`, where
// FOLDER has the LFS objects that the host fetched. The protocol is in gitattributes(5), "Long Running Filter Process".
//
// Unlike git-lfs, it leaves new contents as they are. The host turns them into pointers after the gate has read them.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";

const MAX_PACKET_DATA = 65_516;
const FLUSH = Buffer.from("0000");

/** Only a pointer that `clean` would write again, or the file would look changed. Git may have converted its line ends. */
const POINTER =
  /^version https:\/\/git-lfs\.github\.com\/spec\/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize [1-9]\d*\r?\n$/;

/** @param {string} oid */
const pathOf = (oid) => join(process.argv[2] ?? "", "objects", oid.slice(0, 2), oid.slice(2, 4), oid);

/** @param {Buffer} blob */
function smudge(blob) {
  const oid = POINTER.exec(blob.toString("latin1", 0, 1024))?.[1];
  return oid && existsSync(pathOf(oid)) ? readFileSync(pathOf(oid)) : blob;
}

/**
 * A file that has not changed gives the blob that the index has, whether that is a pointer or not.
 * @param {Buffer} contents
 * @param {string} path
 */
function clean(contents, path) {
  const oid = createHash("sha256").update(contents).digest("hex");
  const pointer = Buffer.from(
    `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${contents.length}\n`,
  );
  const staged = stagedId(path);
  if (staged === blobId(pointer)) return pointer;
  return existsSync(pathOf(oid)) && staged !== blobId(contents) ? pointer : contents;
}

/** @type {Map<string, string> | undefined} */
let index;

/** @param {string} path */
function stagedId(path) {
  index ??= new Map(
    execFileSync("git", ["ls-files", "--stage", "-z"], { encoding: "utf8", maxBuffer: Infinity, input: "" })
      .split("\0")
      .map((entry) => [entry.slice(entry.indexOf("\t") + 1), entry.split(" ")[1] ?? ""]),
  );
  return index.get(path);
}

/** @param {Buffer} bytes */
function blobId(bytes) {
  return createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}

/**
 * Git closes the pipe when it has no more files.
 * @param {number} length
 */
function read(length) {
  const bytes = Buffer.allocUnsafe(length);
  for (let offset = 0; offset < length; ) {
    const count = readSync(0, bytes, offset, length - offset, null);
    if (count === 0) process.exit(0);
    offset += count;
  }
  return bytes;
}

/** Reads packets up to the next flush. */
function receive() {
  const packets = [];
  const readLength = () => Number.parseInt(read(4).toString(), 16);
  for (let length = readLength(); length > 0; length = readLength()) packets.push(read(length - 4));
  return packets;
}

/**
 * Writes packets, and a flush.
 * @param {(Buffer | string)[]} packets
 */
function send(...packets) {
  const framed = (/** @type {Buffer} */ data) =>
    Buffer.concat([Buffer.from((data.length + 4).toString(16).padStart(4, "0")), data]);
  for (const packet of packets)
    write(framed(typeof packet === "string" ? Buffer.from(`${packet}\n`) : packet));
  write(FLUSH);
}

/** @param {Buffer} bytes */
function write(bytes) {
  for (let offset = 0; offset < bytes.length; ) offset += writeSync(1, bytes, offset);
}

receive();
send("git-filter-server", "version=2");
receive();
send("capability=clean", "capability=smudge");

for (;;) {
  const fields = receive().map((packet) => packet.toString().replace(/\n$/, ""));
  const path = fields.find((field) => field.startsWith("pathname="))?.slice("pathname=".length) ?? "";
  const input = Buffer.concat(receive());
  const output = fields.includes("command=smudge") ? smudge(input) : clean(input, path);
  const packets = Array.from({ length: Math.ceil(output.length / MAX_PACKET_DATA) }, (_, position) =>
    output.subarray(position * MAX_PACKET_DATA, (position + 1) * MAX_PACKET_DATA),
  );
  send("status=success");
  send(...packets);
  send();
}
