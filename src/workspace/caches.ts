// What tools leave in a checkout for their own use. It is nobody's work, whether or not the repository ignores it.

import { pathMatcher } from "../text/path-patterns.ts";

/** Folders that are never published, even if the harness adds them. */
export const CACHE_FOLDERS = [
  ...[
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".ipynb_checkpoints",
  ],
  ...[
    ".nyc_output",
    ".parcel-cache",
    ".turbo",
    ".sass-cache",
    ".gradle",
    ".phpunit.cache",
    ".dart_tool",
    ".zig-cache",
  ],
];

/** Patterns for files and folders that are left out, unless the harness forces them in. A fixture may have such a name. */
const BY_PRODUCTS = [
  ...[
    "*.pyc",
    "*.egg-info/",
    ".coverage",
    ".coverage.*",
    ".venv/",
    ".eslintcache",
    ".stylelintcache",
    "*.tsbuildinfo",
  ],
  ...[".phpunit.result.cache", ".rspec_status", ".DS_Store", "**/node_modules/.*"],
];

const CACHES = [...CACHE_FOLDERS.map((name) => `${name}/`), ...BY_PRODUCTS];

/** Lines for git's exclude file. An edit to a dependency is left out too, but is worth naming. */
export const EXCLUDED = [...CACHES, "node_modules/"];

export const isCache = pathMatcher([...CACHES, ".*cache/"]);
