import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { program } from "../src/cli/program.ts";
import { DEFAULT_POLICY } from "../src/config/policy.ts";
import { configFile } from "../src/config/schema.ts";
import { ROOT } from "./support/processes.ts";

const read = (path) => readFileSync(ROOT + path, "utf8");
const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  "SECURITY.md",
  ...readdirSync(`${ROOT}docs`)
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const SOURCE = readdirSync(`${ROOT}src`, { recursive: true })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => read(`src/${path}`))
  .join();
const MANUAL = PAGES.map(read).join("\n");

test("every configuration key is documented", () => {
  const keysOf = ({ properties = {}, items, additionalProperties }) => [
    ...Object.entries(properties).flatMap(([key, inner]) => [key, ...keysOf(inner)]),
    ...[items, additionalProperties].flatMap((inner) => (inner ? keysOf(inner) : [])),
  ];
  const keys = keysOf(z.toJSONSchema(configFile, { io: "input" }));
  expect(keys).toContain("cache_read");
  expect([...new Set(keys)].filter((key) => !new RegExp(`\\b${key}:|[\`.]${key}[\`.]`).test(MANUAL))).toEqual(
    [],
  );
  expect(Object.keys(DEFAULT_POLICY).filter((key) => !MANUAL.includes(`\`${key}\``))).toEqual([]);
});

test("every environment variable is documented", () => {
  const names = [
    ...read("src/config/environment.ts").match(/(?<=^ {2})[A-Z_]+(?=:)|(?<=given\.)[A-Z_]+/gm),
    ...SOURCE.match(/(?<=process\.env\.)[A-Z_]+/g),
  ];
  expect(names.filter((name) => !MANUAL.includes(`\`${name}\``))).toEqual([]);
});

test("every command and flag is documented", () => {
  const wordsOf = (command, path) =>
    command.commands.length === 0
      ? [path.join(" "), ...command.options.map(({ long }) => long)]
      : command.commands.flatMap((inner) => wordsOf(inner, [...path, inner.name()]));
  const all = wordsOf(program, []);
  expect(all).toEqual(expect.arrayContaining(["runs logs", "--follow"]));
  expect([...new Set(all)].filter((words) => !new RegExp(`${words}(?![\\w-])`).test(MANUAL))).toEqual([]);
});

test("every message that the troubleshooting page quotes is one that familiard has", () => {
  const quoted = read("docs/troubleshooting.md").match(/(?<=“)[^”]+/g);
  expect(quoted.length).toBeGreaterThan(20);
  expect(quoted.filter((message) => !SOURCE.includes(message))).toEqual([]);
});

test("every link to a heading leads to one", () => {
  const anchorsOf = (page) =>
    read(page)
      .match(/(?<=^#+ ).*/gm)
      .map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([\w./]*\.md)?#([\w-]+)\)/g)]
      .filter(([, file, anchor]) => !anchorsOf(file ? join(dirname(page), file) : page).includes(anchor))
      .map(([link]) => `${page} ${link}`),
  );
  expect(broken).toEqual([]);
});

test("every link to a file leads to one", () => {
  const links = PAGES.flatMap((page) =>
    (read(page).match(/(?<=\]\()(?!https?:)[^)#]+/g) ?? []).map((link) => join(dirname(page), link)),
  );
  expect(links.filter((path) => !existsSync(ROOT + path))).toEqual([]);
});
