import { cargo } from "./cargo.ts";
import { ctest } from "./ctest.ts";
import { go } from "./go.ts";
import { hooked } from "./hooked.ts";
import { jest } from "./jest.ts";
import { junit } from "./junit.ts";
import { maven } from "./maven.ts";
import { pytest } from "./pytest.ts";
import type { Runner } from "./runner.ts";
import { tap } from "./tap.ts";

/** The first whose pattern matches a file reads it. Gradle needs no entry, since it writes JUnit XML by itself. */
export const RUNNERS: Runner[] = [pytest, hooked, jest, go, cargo, ctest, maven, junit, tap];
