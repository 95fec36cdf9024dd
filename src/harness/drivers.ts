import type { DriverName } from "../config/schema.ts";
import { acp } from "./acp.ts";
import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import { contract } from "./contract.ts";
import { covenCode } from "./coven-code.ts";
import type { Driver } from "./driver.ts";
import { jcode } from "./jcode.ts";
import { jcodeHarness } from "./jcode-harness.ts";
import { opencode } from "./opencode.ts";
import { pi } from "./pi.ts";

const KNOWN_HARNESSES = {
  "jcode-harness": jcodeHarness,
  "coven-code": covenCode,
  jcode,
  codex,
  "claude-code": claudeCode,
  pi,
  opencode,
};

/** Every path at the top of a checkout from which a known harness loads configuration. */
export const HARNESS_CONFIGURATION = [
  ...new Set(Object.values(KNOWN_HARNESSES).flatMap(({ hidden }) => hidden)),
];

export const DRIVERS: Record<DriverName, Driver> = {
  ...KNOWN_HARNESSES,
  acp: acp(HARNESS_CONFIGURATION),
  contract: contract(HARNESS_CONFIGURATION),
};
