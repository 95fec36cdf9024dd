import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/processes.ts";

/** From the top. Each may import only from itself and those after it. */
const LAYERS =
  `cli eval setup simulator app.ts web webhooks dispatch runner publish brief review memory deps.ts
  workspace evidence environment harness sandbox gateway policy store github git run config host text`.split(
    /\s+/,
  );

const files = readdirSync(`${ROOT}src`, { recursive: true }).filter((path) => /\.(ts|mjs)$/.test(path));
const importsOf = (file) =>
  Array.from(
    readFileSync(`${ROOT}src/${file}`, "utf8").matchAll(/(?:from |import\(|import )"(\.[^"]+\.ts)"/g),
    ([, path]) => join(dirname(file), path),
  );
const graph = new Map(files.map((file) => [file, importsOf(file)]));
const layerOf = (file) => LAYERS.indexOf(file.split("/")[0]);

test("imports point downward, type imports included", () => {
  expect(files.filter((file) => layerOf(file) === -1)).toEqual([]);
  expect(graph.get("app.ts")).toContain("deps.ts");
  const upward = files.flatMap((file) =>
    graph
      .get(file)
      .filter((target) => layerOf(target) < layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test("no file imports itself by way of others", () => {
  const [cycles, done] = [[], new Set()];
  const visit = (file, path) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (path.includes(file) || done.has(file)) return;
    for (const target of graph.get(file)) visit(target, [...path, file]);
    done.add(file);
  };
  for (const file of files) visit(file, []);
  expect(cycles).toEqual([]);
});

test("only origin.ts asks which origin a run has", () => {
  const asking = files.filter((file) =>
    /origin\.(kind|thread)\b/.test(readFileSync(`${ROOT}src/${file}`, "utf8")),
  );
  expect(asking).toEqual(["run/origin.ts"]);
});
