// Adds the flags for a JSON report to the arguments of Jest or Vitest.

const program = process.argv[1] || "";
const isJest = /\/(jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(program);
const isVitest = /\/vitest(\.mjs)?$/.test(program);

/** A report of the command's own would be replaced, and the other commands run no tests. */
const OTHER_USE =
  /^(--outputFile|--json|--listTests|--showConfig|--merge-reports|--version|(bench|list|init)$)/;

exports.isThisProcess = () => (isJest || isVitest) && !process.argv.some((word) => OTHER_USE.test(word));

exports.attach = (/** @type {import("./node.cjs").Hook} */ { folder, id, only, leaveChildrenAlone }) => {
  leaveChildrenAlone();
  const report = `${folder}/jest-${id}.json`;
  const hasReporter = process.argv.some((word) => word.startsWith("--reporter"));
  const flags = isJest
    ? ["--json", `--outputFile=${report}`]
    : [...(hasReporter ? [] : ["--reporter=default"]), "--reporter=json", `--outputFile.json=${report}`];
  // Jest takes each for a regular expression. Vitest looks for it in a path that starts at its own root.
  const filters = only.map((file) => (isJest ? file.replace(/[^\w/]/g, "\\$&") : file.replace(/.*\//, "")));
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  process.argv.splice(end, 0, ...(only.length > 0 ? ["--passWithNoTests"] : []), ...flags, ...filters);
};
