import { mkdir, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { git } from "../src/git/git.ts";
import { copyRepository } from "../src/git/local-repository.ts";
import { readSkillFile } from "../src/harness/skill-file.ts";
import { findSkills } from "../src/harness/skills.ts";
import { testFolder, writeFiles } from "./support/folders.ts";

const SKILL = "---\nname: pdf\ndescription: Reads them\n---\nBody\n";

test.each([
  [`\ufeff\r\n${SKILL.replaceAll("\n", "\r\n")}`, {}],
  [SKILL.replace("name: pdf\n", ""), {}],
  [SKILL.replace("pdf", "PDF Tools"), {}],
  [SKILL.replace("Reads them", ">-\n  Reads\n  them\n# a comment"), {}],
  [SKILL.replace("Reads them", "Use when: asked"), { description: "Use when: asked" }],
  [SKILL.replace("Reads them", "*Reads* them"), { description: "*Reads* them" }],
  [SKILL.replace("Reads them", '"a --- b ----- c"'), { description: "a --- b ----- c" }],
  [SKILL.replace("them", "them\nhint: [a] [b]\ntools:\n- Read"), { hint: "[a] [b]", tools: ["Read"] }],
])("the skill %j is given to a harness in a form that it can read", (text, fields) => {
  const [, frontMatter, body] = readSkillFile("pdf", Buffer.from(text)).text.split("---");
  expect([parse(frontMatter), body]).toEqual([
    { name: "pdf", description: "Reads them", ...fields },
    "\nBody\n",
  ]);
});

test.each([
  [Buffer.from(`\ufeff${SKILL}`, "utf16le"), "not UTF-8"],
  [Buffer.from("# PDF"), "must start with front matter"],
  [Buffer.from(SKILL.replace("Reads them", "")), "needs a description"],
])("a skill that cannot be read is refused with the cause (%#)", (bytes, cause) => {
  expect(() => readSkillFile("pdf", bytes)).toThrow(cause);
});

test("a repository's skills are found through links that stay within it", async () => {
  const cwd = await writeFiles(await testFolder(), {
    "README.md": "Shared",
    "tools/pdf/SKILL.md": SKILL,
    "tools/leak/SKILL.md": SKILL,
  });
  const links = {
    ".claude/skills/pdf": "../../tools/pdf",
    "tools/pdf/more.md": "../../README.md",
    ".github/skills": "../tools",
    "tools/leak/users": "/etc/passwd",
  };
  for (const [path, target] of Object.entries(links)) {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await symlink(target, join(cwd, path));
  }
  const commit = ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "Skills"];
  for (const args of [["init"], ["add", "."], commit, ["branch", "other"]]) await git(args, { cwd });

  const { source, head } = await copyRepository(cwd, await testFolder());
  expect(await git(["rev-parse", "other", "HEAD"], { cwd: source })).toBe(`${head}\n${head}`);
  const sources = {
    folder: join(cwd, "none"),
    repository: { source, trusted: head },
    builtIn: async () => [],
  };
  const [{ files }] = await findSkills(["pdf"], sources);
  expect(String(files.get("more.md").bytes)).toBe("Shared");
  await expect(findSkills(["leak"], sources)).rejects.toThrow(
    "users does not lead to a file of the repository",
  );
});
