// The only names that familiard ever passes to micromamba.

const LANGUAGES = ["node", "python", "go", "rust", "java", "ruby", "php", "dotnet"] as const;
export type Language = (typeof LANGUAGES)[number];

/** `version` is as the repository writes it, such as `3.12`, `>=20` or `stable`. "" is any. */
export type Requirement = { name: string; version: string };

export type Tool = {
  /** A command that succeeds if the sandbox has the tool, and prints its version. */
  probe: string;
  /** Packages of conda-forge. The first has the tool's version. */
  packages: [string, ...string[]];
  /** The programs whose use shows that a job needs it. */
  programs?: string[];
  /** The Debian packages that it stands in for. */
  debian?: string[];
  /** Other tools that it needs. */
  needs?: string[];
  /** Shell assignments for an installed copy, which lies in `$prefix`. */
  variables?: string;
  /** Set for one that conda-forge would give a JDK of its own. */
  withoutDependencies?: boolean;
  /** Set if its programs go last on `PATH`, since its folder may also have a Python or a compiler. */
  isAuxiliary?: boolean;
};

const program = (name: string, debian = [name], conda = name): Tool => ({
  probe: `command -v ${name}`,
  packages: [conda],
  programs: [name],
  debian,
  isAuxiliary: true,
});

const SEARCH_PATHS = Object.entries({
  CPATH: "include",
  LIBRARY_PATH: "lib",
  LD_RUN_PATH: "lib",
  PKG_CONFIG_PATH: "lib/pkgconfig",
  CMAKE_PREFIX_PATH: "",
}).map(([name, folder]) => `${name}="$prefix/${folder}\${${name}:+:$${name}}"`);

const library = (conda: string, debian: string, header: string): Tool => ({
  probe: `ls /usr/include/${header} || ls /usr/include/*/${header}`,
  packages: [conda],
  debian: [debian],
  variables: SEARCH_PATHS.join(" "),
  isAuxiliary: true,
});

const server = (probe: string, ...packages: Tool["packages"]): Tool => ({
  probe,
  packages,
  isAuxiliary: true,
});

const TABLE: Record<string, Tool> = {
  node: {
    probe: "node --version",
    packages: ["nodejs"],
    programs: ["node", "npm", "npx", "yarn", "pnpm", "bun"],
    // Or else node-gyp downloads the headers that it has.
    variables: 'npm_config_nodedir="$prefix"',
  },
  python: {
    probe: "command -v python3 && python3 -m pip --version >/dev/null && python3 --version",
    packages: ["python", "pip"],
    programs: "python python3 pip pip3 pipx uv uvx poetry pdm hatch tox nox pytest".split(" "),
  },
  go: {
    probe: "go version",
    packages: ["go-nocgo"],
    programs: ["go", "gofmt"],
    needs: ["cc"],
    variables: "CGO_ENABLED=1 CC=cc CXX=c++",
  },
  rust: { probe: "rustc --version", packages: ["rust"], programs: ["cargo", "rustc"], needs: ["cc"] },
  java: {
    probe: "javac -version",
    packages: ["openjdk"],
    programs: ["java", "javac", "mvn", "mvnw", "gradle", "gradlew"],
    variables: 'JAVA_HOME="$(dirname "$(dirname "$(readlink -f "$prefix/bin/javac")")")"',
  },
  ruby: {
    probe: "ruby --version",
    // This Ruby builds native gems with conda's own compilers.
    packages: ["ruby", "c-compiler", "cxx-compiler", "make"],
    programs: ["ruby", "bundle", "gem", "rake"],
  },
  php: { probe: "php --version", packages: ["php"], programs: ["php", "composer", "phpunit"] },
  dotnet: {
    probe: "dotnet --version",
    packages: ["dotnet-sdk", "dotnet-runtime", "dotnet-aspnetcore"],
    programs: ["dotnet"],
    variables:
      'DOTNET_ROOT="$prefix/lib/dotnet" PATH="$prefix/lib/dotnet:$PATH" DOTNET_ROLL_FORWARD=Major DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1',
  },

  maven: { probe: "mvn --version", packages: ["maven"], programs: ["mvn"], withoutDependencies: true },
  gradle: {
    probe: "gradle --version",
    packages: ["gradle"],
    programs: ["gradle"],
    withoutDependencies: true,
  },
  deno: { probe: "deno --version", packages: ["deno"], programs: ["deno"] },
  "golangci-lint": {
    probe: "golangci-lint --version",
    packages: ["golangci-lint"],
    programs: ["golangci-lint"],
    withoutDependencies: true,
  },

  postgres: server("postgres --version", "postgresql"),
  mysql: server("mysqld --version", "mysql-server", "mysql-client"),
  redis: server("redis-server --version", "redis-server"),
  // It has no shell on conda-forge, so pymongo creates its first user.
  mongodb: server("python3 -c 'import pymongo' && mongod --version", "mongodb", "pymongo"),

  cc: { ...program("cc", ["build-essential", "gcc", "g++"]), packages: ["c-compiler", "cxx-compiler"] },
  clang: { ...program("clang"), packages: ["clang", "clangxx"] },
  cmake: { ...program("cmake"), needs: ["cc", "make"] },
  make: program("make", ["make", "build-essential"]),
  ninja: program("ninja", ["ninja-build"]),
  gettext: program("msgfmt", ["gettext"], "gettext"),
  graphviz: program("dot", ["graphviz"], "graphviz"),
  protoc: program("protoc", ["protobuf-compiler"], "libprotobuf"),
  ...Object.fromEntries(
    Object.entries({ autoconf: "autoconf", automake: "automake", libtool: "libtoolize" }).map(
      ([name, command]) => [
        name,
        {
          ...program(command, [name], name),
          programs: [command, "autoreconf", "autogen.sh", "bootstrap"],
          variables: `ACLOCAL_PATH="$prefix/share/aclocal\${ACLOCAL_PATH:+:$ACLOCAL_PATH}"`,
        },
      ],
    ),
  ),
  ...Object.fromEntries(
    "bison cargo-nextest doxygen ffmpeg flex jq just meson pandoc pkg-config shellcheck tree valgrind zsh"
      .split(" ")
      .map((name) => [name, program(name)]),
  ),

  boost: library("libboost-devel", "libboost-all-dev", "boost/version.hpp"),
  gtest: library("gtest", "libgtest-dev", "gtest/gtest.h"),
  libcurl: library("libcurl", "libcurl4-openssl-dev", "curl/curl.h"),
  libpq: library("libpq", "libpq-dev", "libpq-fe.h"),
  libxml2: library("libxml2-devel", "libxml2-dev", "libxml/parser.h"),
  libyaml: library("yaml", "libyaml-dev", "yaml.h"),
  openssl: library("openssl", "libssl-dev", "openssl/ssl.h"),
  sqlite: library("libsqlite", "libsqlite3-dev", "sqlite3.h"),
  zlib: library("zlib", "zlib1g-dev", "zlib.h"),
};

export const TOOLS: ReadonlyMap<string, Tool> = new Map(Object.entries(TABLE));

export function isLanguage(name: string): name is Language {
  return LANGUAGES.some((language) => language === name);
}

export function toolsWithProgram(name: string): string[] {
  return [...TOOLS].flatMap(([tool, { programs }]) => (programs?.includes(name) ? tool : []));
}

/** `clang-14` counts as `clang`. */
export function toolsForDebianPackage(name: string): string[] {
  const unversioned = name.replace(/(-\d+)?(=.*)?$/, "");
  return [...TOOLS].flatMap(([tool, { debian }]) => (debian?.includes(unversioned) ? tool : []));
}
