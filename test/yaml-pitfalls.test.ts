import { expect, test } from "vitest";
import { policyBlock } from "../src/config/policy.ts";
import { parseYaml } from "../src/config/yaml-file.ts";

const parse = (text) => parseYaml(policyBlock, text, "familiars.yml");
const verify = (items) => `verify:\n  - npm test\n  ${items}\n`;

test.each([
  ["- ! grep TODO a.js", "YAML reads ! as a tag"],
  ['- ! "$CHECK"', "YAML reads ! as a tag"],
  ["- !\n    grep TODO a.js", "YAML reads ! as a tag"],
  ["- !grep TODO a.js", "YAML reads !grep as a tag"],
  ["- !!grep TODO a.js", "YAML reads !!grep as a tag"],
  ["- &>log make", "YAML reads &>log as an anchor"],
  ["- && make", "YAML reads && as an anchor"],
  ["- *.sh", "YAML reads *.sh as an alias"],
  ['- grep -q "a #b" x', "YAML ends this command at the #"],
  ["- make \\\n    all", "YAML joins these lines"],
  ["- >\n    make \\\n    all", "YAML joins these lines"],
  ["- make\n    - make check", "YAML joins the next item"],
  ["- [ -f a.js ]", "verify.1: expected a command"],
  ["- { make; }", "verify.1: expected a command"],
  ["- echo a: b", "verify.1: expected a command"],
  ["- pytest -k issue #12", "YAML ends this text at the #"],
  ["- > log", "Not a YAML token"],
])("the command %j is refused with its line", (item, message) => {
  expect(() => parse(verify(item))).toThrow(`familiars.yml:3: ${message}`);
});

test.each([
  ['- "! grep TODO a.js"', ["! grep TODO a.js"]],
  ["- |\n    ! grep TODO a.js", ["! grep TODO a.js"]],
  ["- test ! -f a && ls *.js", ["test ! -f a && ls *.js"]],
  ["- !!str true", ["true"]],
  ["- &lint npm run lint\n  - *lint", ["npm run lint", "npm run lint"]],
  ["- &unused npm run lint", ["npm run lint"]],
  [`- echo "it's" \\" # don't mind`, [`echo "it's" \\"`]],
  ["- |\n    make \\\n    all", ["make \\\nall"]],
  ["- make\n    all", ["make all"]],
])("the command %j means what it says", (item, commands) => {
  expect(parse(verify(item)).verify).toEqual(["npm test", ...commands]);
});

test.each([
  ['verify: [grep "a,b" x]\n', "1: YAML ends this command at the ,"],
  ["verify: [flake8 --ignore=E501,W503]\n", "1: YAML starts a new item at the comma"],
  ["setup: [make, pip install a>=1,<2]\n", "1: YAML starts a new item at the comma"],
  ["instructions: Fix issue #12 first\n", "1: YAML ends this text at the #"],
  ["instructions: #12 comes first\n", "1: YAML ends this text at the #"],
  ["instructions: Fix issue\n  #12 first\n", "1: YAML ends this text at the #"],
  ["env:\n  A: b\n  COLOUR: #fff\n", "3: YAML ends this text at the #"],
  ["schedules:\n  weekly:\n    task: Go on with #7\n", "3: YAML ends this text at the #"],
  ['services:\n  db:\n    run: db --name "a #b"\n', "3: YAML ends this command at the #"],
  ["protected_paths:\n  - !docs/a.md\n", "2: YAML reads !docs/a.md as a tag"],
  ["instructions: !important Use tabs.\n", "1: YAML reads !important as a tag"],
  ["# Paused\renabled: false\r", "1: this line ends with CR alone; save the file with LF or CRLF"],
  ["draft: true\n# Paused\renabled: false\n", "2: this line ends with CR alone"],
  ["draft: true\renabled: false\r", "1: this line ends with CR alone"],
  ["# Paused\u2028enabled: false\u2028", "1: U+2028 does not end this comment"],
  ["# Paused\u0085enabled: false\u0085", "1: U+0085 does not end this comment"],
  ["# Paused\n---\n---\nenabled: false\n", "3: Source contains multiple documents"],
])("the file %j is refused with the cause", (text, message) => {
  expect(() => parse(text)).toThrow(`familiars.yml:${message}`);
});

test.each([
  ["# Paused\r\nenabled: false\r\n", { enabled: false }],
  [
    'verify: ["flake8 --ignore=E501,W503", npm test,]\n',
    { verify: ["flake8 --ignore=E501,W503", "npm test"] },
  ],
  ["verify: [make,pytest]\n", { verify: ["make", "pytest"] }],
  ["verify:\n  - flake8 --ignore=E501,W503 #style\n", { verify: ["flake8 --ignore=E501,W503"] }],
  ["instructions: Use C#. # for now\n#draft: false\n", { instructions: "Use C#." }],
  ['instructions: "Fix #12 first" #urgent\n', { instructions: "Fix #12 first" }],
  ["env:\n  TZ: UTC #for tests\n", { env: { TZ: "UTC" } }],
  ["# Nothing yet\n", {}],
  ["instructions: |\n  # One\u2028Two\n", { instructions: "# One\u2028Two\n" }],
  ["setup: &steps [make]\nverify: *steps\n", { setup: ["make"], verify: ["make"] }],
])("the file %j is read", (text, policy) => {
  expect(parse(text)).toEqual(policy);
});
