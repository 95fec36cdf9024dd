// The sandbox's system folders are read-only, so programs that `setup` installs go under the home folder.

export function prefixBin(home: string): string {
  return `${home}/.local/bin`;
}

/** Points each package manager's global installs at the prefix. uv, pipx and yarn use it of their own accord. */
export function prefixVariables(home: string): Record<string, string> {
  return {
    NPM_CONFIG_PREFIX: `${home}/.local`,
    CARGO_INSTALL_ROOT: `${home}/.local`,
    // Unlike GOBIN, this also suits lines that run `$(go env GOPATH)/bin/NAME`.
    GOPATH: `${home}/.local`,
    // pip turns to `~/.local` when Python's own folder is read-only, but Debian's and Homebrew's first ask for this.
    PIP_BREAK_SYSTEM_PACKAGES: "1",
    // The checkout and the home folder are separate mounts, and no hard link can cross them.
    UV_LINK_MODE: "copy",
    // Or else corepack adds `packageManager` to the repository's package.json.
    COREPACK_ENABLE_AUTO_PIN: "0",
  };
}
