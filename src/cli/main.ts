#!/usr/bin/env node
import { runCommand } from "./program.ts";

await runCommand(process.argv.slice(2));
// Exit explicitly, since a hanging connection would keep the process alive. The callback runs once output is flushed.
process.stdout.write("", () => process.exit());
