// Tiny projects, each with a test that fails until `fix` has changed its answer from 41 to 42.

const JUNIT = { group: "junit", name: "junit", version: "4.13.2" };

const fixing = (path, files) => ({ files, fix: `sed -i s/41/42/ ${path}` });

export const node = (manifest, files) =>
  fixing("answer.js", {
    "package.json": JSON.stringify({
      name: "app",
      version: "1.0.0",
      scripts: { test: "node test.js" },
      ...manifest,
    }),
    ".gitignore": "node_modules\n",
    "answer.js": "module.exports = 41;\n",
    "test.js": 'require("assert").equal(require("./answer.js"), 42);\n',
    ...files,
  });

export const python = (files) =>
  fixing("answer.py", {
    ".gitignore": ".venv\n__pycache__\n",
    "answer.py": "ANSWER = 41\n",
    "tests/test_answer.py": "from answer import ANSWER\n\ndef test_answer():\n    assert ANSWER == 42\n",
    ...files,
  });

export const PYPROJECT = '[project]\nname = "app"\nversion = "1.0"\nrequires-python = ">=3.9"\n';

export const go = fixing("main.go", {
  "go.mod": "module app\n\ngo 1.19\n\nrequire github.com/spf13/pflag v1.0.9\n",
  "go.sum": `github.com/spf13/pflag v1.0.9 h1:9exaQaMOCwffKiiiYk6/BndUBv+iRViNW+4lEMi0PvY=
github.com/spf13/pflag v1.0.9/go.mod h1:McXfInJRrz4CZXVZOBLb0bTZqETkiAhM9Iw0y3An2Bg=
`,
  "main.go": "package main\n\nconst answer = 41\n\nfunc main() { println(answer) }\n",
  "main_test.go":
    'package main\n\nimport "testing"\n\nfunc TestAnswer(t *testing.T) {\n\tif answer != 42 {\n\t\tt.Fail()\n\t}\n}\n',
});

export const rust = fixing("src/main.rs", {
  ".gitignore": "target\n",
  "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
  "src/main.rs":
    'const ANSWER: u8 = 41;\nfn main() { println!("{}", ANSWER) }\n#[test]\nfn answer() { assert_eq!(ANSWER, 6 * 7) }\n',
});

const java = (files) =>
  fixing("src/main/java/Answer.java", {
    ".gitignore": "target\nbuild\n.gradle\n",
    "src/main/java/Answer.java": "class Answer { static int get() { return 41; } }\n",
    "src/test/java/AnswerTest.java":
      "public class AnswerTest { @org.junit.Test public void answer() { org.junit.Assert.assertEquals(42, Answer.get()); } }\n",
    ...files,
  });

export const maven = java({
  "pom.xml": `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>app</groupId><artifactId>app</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies><dependency>
    <groupId>${JUNIT.group}</groupId><artifactId>${JUNIT.name}</artifactId><version>${JUNIT.version}</version><scope>test</scope>
  </dependency></dependencies>
</project>
`,
});

export const gradle = java({
  "build.gradle": `apply plugin: "java"
repositories { mavenCentral() }
dependencies { testImplementation "${Object.values(JUNIT).join(":")}" }
`,
});

export const postgres = fixing("schema.sql", {
  "schema.sql": "create table answers as select 41 as answer;\n",
  "test.sh": `psql -qf schema.sql && test "$(psql -Atc 'select answer from answers')" = 42\n`,
});
