// What tools leave in a checkout for their own use. It is nobody's work, whether or not the repository ignores it.

import { pathMatcher } from "../text/path-patterns.ts";

/** Folders that hold nothing that a person writes. They are never published, even if the harness adds them. */
export const CACHE_FOLDERS = [
  ...["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".ipynb_checkpoints"],
  ...[".nyc_output", ".parcel-cache", ".sass-cache", ".phpunit.cache", ".zig-cache"],
];

/** Patterns for what is left out, unless it is tracked or the harness forces it in. A fixture may have such a name. */
const BY_PRODUCTS = [
  ...[
    "*.pyc",
    "*.egg-info/",
    ".coverage",
    ".coverage.*.*.*",
    ".venv/",
    ".hypothesis/",
    ".dart_tool/",
    "*.tsbuildinfo",
  ],
  ...[
    ".eslintcache",
    ".stylelintcache",
    ".phpunit.result.cache",
    ".rspec_status",
    ".DS_Store",
    "**/node_modules/.*",
  ],
  ...["**/.turbo/cache/", "**/.turbo/*.log", "**/.gradle/*/**", "**/.gradle/*.probe"],
];

const CACHES = [...CACHE_FOLDERS.map((name) => `${name}/`), ...BY_PRODUCTS];

/** Lines for git's exclude file. An edit to a dependency is left out too, but is worth naming. */
export const EXCLUDED = [...CACHES, "node_modules/"];

export const isCache = pathMatcher([...CACHES, ".*cache/"]);
