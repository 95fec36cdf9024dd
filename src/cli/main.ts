#!/usr/bin/env node
import { runCommand } from "./program.ts";

await runCommand(process.argv.slice(2));
// A connection that never answered must not keep us here. The callback comes once our output is written.
process.stdout.write("", () => process.exit());
