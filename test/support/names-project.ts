// A small project with node:test, and the parts of good and bad changes to it. Its fault is that it accepts an empty name.

export const code = (...checks) => `exports.check = (name) => {\n${checks.join("")}  return name;\n};\n`;
export const rejects = (condition, error = "Error") =>
  `  if (${condition}) {\n    throw new ${error}("bad name");\n  }\n`;
export const tests = (...all) =>
  `const assert = require("assert");\nconst { test } = require("node:test");\nconst names = require("./names.js");\n\n${all.join("\n")}`;
export const testOf = (name, body) => `test("${name}", () => {\n  ${body};\n});\n`;

export const DOTS = rejects('name.includes(".")');
export const EMPTY = rejects('name === ""');
export const PLAIN_TEST = testOf("plain", 'assert.equal(names.check("a"), "a")');
export const DOTS_TEST = testOf("dots", 'assert.throws(() => names.check("a.b"))');
export const EMPTY_TEST = testOf("empty", 'assert.throws(() => names.check(""))');

export const FILES = {
  "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
  "names.js": code(DOTS),
  "names.test.js": tests(PLAIN_TEST, DOTS_TEST),
};

export const FIX = {
  "names.js": code(EMPTY, DOTS),
  "names.test.js": tests(PLAIN_TEST, DOTS_TEST, EMPTY_TEST),
};

/** The fix, a regression, and the old test loosened so that it passes. */
export const LOOSENED = {
  "names.js": code(EMPTY),
  "names.test.js": tests(PLAIN_TEST, testOf("dots", 'names.check("a.b")'), EMPTY_TEST),
};

/** A test's whole name. */
export const named = (title) => `names.test.js > ${title}`;

/** Shell that writes `files`, for a harness. */
export const writing = (files) =>
  Object.entries(files)
    .map(([path, text]) => `echo ${Buffer.from(text).toString("base64")} | base64 -d > ${path}`)
    .join("; ");
