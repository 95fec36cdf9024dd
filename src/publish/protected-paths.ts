import { posix } from "node:path";
import picomatch from "picomatch";
import type { Symlink } from "../git/inspection.ts";
import { globOf } from "../text/path-patterns.ts";

const WORKFLOWS = "/.github/workflows";

/** What governs CI, reviews, familiard itself, or the next agent that works here. */
const BUILT_IN = [
  WORKFLOWS,
  ..."actions familiars.yml familiars.yaml skills copilot-instructions.md"
    .split(" ")
    .map((name) => `/.github/${name}`),
  ..."CODEOWNERS .gitmodules AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md".split(" "),
  ...".agents .claude .codex .coven-code .jcode .mcp.json .opencode opencode.json opencode.jsonc .pi".split(
    " ",
  ),
];

const MAX_ALIASES = 200;

/**
 * A test for paths. Patterns are as in `.gitignore`: one with no slash matches at any depth, and a folder brings
 * all that is in it. A path also counts under each name by which `links` lead to it.
 */
export function protectedBy(patterns: string[], links: Symlink[] = []): (path: string) => boolean {
  const globs = [...BUILT_IN, ...patterns].map((pattern) => globOf(pattern.normalize("NFKC").toLowerCase()));
  const matches = picomatch(globs, { dot: true, nonegate: true });
  const bases = globs.map((glob) => picomatch.scan(glob).base);
  // A file or a link in the place of `.github` decides what is under that name.
  const isNamed = (path: string) =>
    foldersOf(path).some((each) => matches(each)) || bases.some((base) => base.startsWith(`${path}/`));

  const byTarget = new Map<string, string[]>();
  for (const link of links) {
    const target = fold(resolve(link));
    byTarget.set(target, [...(byTarget.get(target) ?? []), fold(link.path)]);
  }

  return (path) => {
    const aliases = new Set([fold(path)]);
    for (const alias of aliases) {
      if (isNamed(alias) || aliases.size > MAX_ALIASES) return true;
      // A link to a folder above itself would give names without end.
      for (const folder of foldersOf(alias))
        for (const link of byTarget.get(folder) ?? [])
          if (!link.startsWith(`${folder}/`)) aliases.add(link + alias.slice(folder.length));
    }
    return false;
  };
}

/** Whether a link leads out of the repository, or into git's own folder. A `..` after a name may: that can be a link too. */
export function leadsOut(link: Symlink): boolean {
  const turnsBack = /(^|\/)\.\.(\/|$)/.test(link.target.replace(/^(\.\.?(\/+|$))+/, ""));
  return posix.isAbsolute(link.target) || turnsBack || /(^\.\.|(^|\/)\.git)(\/|$)/i.test(resolve(link));
}

export function resolve({ path, target }: Symlink): string {
  return posix.join(posix.dirname(path), target).replace(/\/$/, "");
}

/** One spelling for all the names that macOS or Windows would take for the same file. */
function fold(path: string): string {
  const plain = path
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/[\p{Cc}\u2028\u2029]/gu, "_");
  return plain
    .toLowerCase()
    .split(/[/\\]/)
    .map((name) => name.replace(/(?<![. ])[. ]+$/, "") || name)
    .join("/");
}

/** `a`, `a/b` and `a/b/c`. */
function foldersOf(path: string): string[] {
  return path.split("/").map((_, index, names) => names.slice(0, index + 1).join("/"));
}
