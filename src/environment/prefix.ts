// The sandbox's system folders are read-only, so programs that `setup` installs go under the home folder.

export function prefixBin(home: string): string {
  return `${home}/.local/bin`;
}

/** Points each package manager's global installs at the prefix. */
export function prefixVariables(home: string): Record<string, string> {
  return {
    NPM_CONFIG_PREFIX: `${home}/.local`,
    CARGO_INSTALL_ROOT: `${home}/.local`,
    GOBIN: prefixBin(home),
  };
}
