import type { DriverName } from "../config/schema.ts";
import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import { contract } from "./contract.ts";
import { covenCode } from "./coven-code.ts";
import type { Driver } from "./driver.ts";
import { jcode } from "./jcode.ts";
import { jcodeHarness } from "./jcode-harness.ts";
import { pi } from "./pi.ts";

const KNOWN = {
  "jcode-harness": jcodeHarness,
  "coven-code": covenCode,
  jcode,
  codex,
  "claude-code": claudeCode,
  pi,
};

/** All that any known harness loads from the top of a checkout. */
export const HARNESS_CONFIGURATION = [...new Set(Object.values(KNOWN).flatMap(({ hidden }) => hidden))];

export const DRIVERS: Record<DriverName, Driver> = { ...KNOWN, contract: contract(HARNESS_CONFIGURATION) };
