import picomatch from "picomatch";

/** Converts a pattern as in `.gitignore`: one with no slash matches at any depth. */
export function globOf(pattern: string): string {
  const glob = pattern.replace(/\/+$/, "").replace(/[(){}|]/g, "[$&]");
  return glob.includes("/") ? glob.replace(/^\.?\//, "") : `**/${glob}`;
}

/** A test for paths. A pattern that matches a folder brings all that is in it. */
export function pathMatcher(patterns: string[]): (path: string) => boolean {
  const globs = patterns.map(globOf).flatMap((glob) => [glob, `${glob}/**`]);
  const matches = picomatch(globs, { dot: true, nonegate: true });
  return (path) => matches(path);
}
