// Tasks as SWE-bench has them: JSON Lines, with the fix in `patch` and its tests in `test_patch`.

import { isUtf8 } from "node:buffer";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { FileError, type Mistake } from "../config/text-file.ts";
import { git, gitBytes, tryGit } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import { Quarantine } from "../git/quarantine.ts";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import { jsonLine, parseJson } from "../text/json.ts";
import { layTestsOver } from "./overlay.ts";
import type { Dropped, PastChange, Task } from "./task.ts";

export const MAX_TASK_FILE_MB = 256;
const MISTAKES_SHOWN = 10;
const AUTHOR = "familiard <eval@familiard.invalid> 1 +0000";

const text = z.string({ error: ({ input }) => (input === undefined ? "is missing" : "expected a string") });
const filled = text.regex(/\S/, "must not be empty");

/** Published sets have these lists as strings of JSON. */
const testNames = z.preprocess(
  (value) => (typeof value === "string" ? (value === "" ? [] : (parseJson(value) ?? value)) : (value ?? [])),
  z.array(z.string(), "expected a list of tests' names"),
);

const record = z.object(
  {
    instance_id: filled,
    base_commit: text.regex(/^[\da-f]{7,64}$/i, "expected a commit's id"),
    problem_statement: filled,
    patch: filled,
    test_patch: text,
    FAIL_TO_PASS: testNames.optional(),
    PASS_TO_PASS: testNames.optional(),
  },
  "expected an object, which is one task",
);

type TaskRecord = z.output<typeof record>;

/** Published sets also come as one JSON array. */
export function parseTaskFile(content: string, file: string): TaskRecord[] {
  const mistakes: Mistake[] = [];
  const parse = (json: string, line?: number): unknown[] => {
    try {
      return [JSON.parse(json)];
    } catch (error) {
      const advice = line ? " Each task must be on one line." : "";
      mistakes.push({ line, message: `is not JSON: ${messageOf(error)}.${advice}` });
      return [];
    }
  };
  const trimmed = content.trim();
  const isWhole = trimmed.startsWith("[") || (trimmed.includes("\n") && parseJson(content) !== undefined);
  const values = isWhole
    ? parse(content)
        .flat()
        .map((value, index) => ({ value, line: undefined, where: `task ${index + 1}: ` }))
    : content
        .split("\n")
        .flatMap((json, index) =>
          (json.trim() ? parse(json, index + 1) : []).map((value) => ({ value, line: index + 1, where: "" })),
        );

  const records = new Map<string, TaskRecord>();
  for (const { value, line, where } of values) {
    const { data, error } = record.safeParse(value);
    for (const { path, message } of error?.issues ?? [])
      mistakes.push({ line, message: `${where}${path.length > 0 ? `${String(path[0])}: ` : ""}${message}` });
    if (data && records.has(data.instance_id))
      mistakes.push({
        line,
        message: `${where}instance_id: an earlier task is called ${data.instance_id} too`,
      });
    if (data) records.set(data.instance_id, data);
  }
  if (mistakes.length > 0)
    throw new FileError(
      file,
      mistakes.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)).slice(0, MISTAKES_SHOWN),
    );
  if (records.size === 0) throw FileError.about(file, "has no tasks");
  return [...records.values()];
}

/** Makes each record's real change a commit in the bare repository `cwd`. */
export async function* changesOf(records: TaskRecord[], cwd: string): AsyncGenerator<PastChange | Dropped> {
  const options = { cwd, env: { GIT_INDEX_FILE: join(cwd, "task.index") } };
  const apply = async (patch: string) => {
    const input = patch.endsWith("\n") ? patch : `${patch}\n`;
    const { failed, stderr } = patch.trim()
      ? await tryGit(["apply", "--cached"], { ...options, input })
      : { failed: false, stderr: "" };
    return failed
      ? { problem: stderr.trim().split("\n").at(-1) }
      : { tree: await git(["write-tree"], options) };
  };

  for (const {
    instance_id: id,
    base_commit,
    problem_statement,
    patch,
    test_patch,
    FAIL_TO_PASS = [],
    PASS_TO_PASS = [],
  } of records) {
    const { stdout: base } = await tryGit(["rev-parse", "--verify", "--quiet", `${base_commit}^{commit}`], {
      cwd,
    });
    if (!base) {
      yield {
        id,
        reason: "does not apply",
        detail: `No branch or tag has the commit ${base_commit.slice(0, 10)}.`,
      };
      continue;
    }
    await git(["read-tree", base], options);
    const withTests = await apply(test_patch);
    const whole = withTests.tree ? await apply(patch) : undefined;
    if (!withTests.tree || !whole?.tree) {
      yield {
        id,
        reason: "does not apply",
        detail: whole ? `patch: ${whole.problem}` : `test_patch: ${withTests.problem}`,
      };
      continue;
    }
    const input = `tree ${whole.tree}\nparent ${base}\nauthor ${AUTHOR}\ncommitter ${AUTHOR}\n\nThe real change\n`;
    const head = await git(["hash-object", "-t", "commit", "-w", "--stdin"], { cwd, input });
    const ofFix = new Set(await changedPaths(cwd, withTests.tree, whole.tree));
    const testPaths = (await changedPaths(cwd, base, withTests.tree)).filter((path) => !ofFix.has(path));
    yield {
      id,
      base,
      head,
      text: problem_statement.replaceAll("\0", "").trim(),
      given: { testPaths, failToPass: FAIL_TO_PASS, passToPass: PASS_TO_PASS },
    };
  }
}

/** One line of a file of tasks. `source` has the real change, and `repo` is the repository's name. */
export async function lineOf(
  task: Task,
  { source, folder, repo }: { source: string; folder: string; repo: string },
): Promise<string> {
  await using scratch = await scratchFolder(folder);
  const atBase = await Quarantine.at({ head: task.base, mirror: source, folder: scratch.path });
  const { commit: withTests } = await layTestsOver(atBase, task, [], join(scratch.path, "tests.bundle"));
  const allBinary = join(scratch.path, "attributes");
  await writeFile(allBinary, "* -diff\n");
  const diff = async (from: string, to: string) => {
    const args = ["diff", "--binary", "--no-renames", from, to];
    const patch = await gitBytes(args, { cwd: atBase.cwd });
    // JSON has no place for text in another encoding.
    const exact = isUtf8(patch)
      ? patch
      : await gitBytes(["-c", `core.attributesFile=${allBinary}`, ...args], { cwd: atBase.cwd });
    return exact.toString();
  };
  return jsonLine({
    instance_id: task.id,
    repo,
    base_commit: task.base,
    problem_statement: task.text,
    patch: await diff(withTests, task.head),
    test_patch: await diff(task.base, withTests),
    FAIL_TO_PASS: JSON.stringify(task.failToPass),
    PASS_TO_PASS: JSON.stringify(task.passToPass),
  });
}
