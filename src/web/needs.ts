import type { Environment } from "../config/environment.ts";
import type { Log } from "../host/log.ts";
import type { Needs as MemoryNeeds } from "../memory/locations.ts";
import type { Redact } from "../text/redactor.ts";

/** What the API and the dashboard work with. */
export type Needs = MemoryNeeds & { env: Environment; redact: Redact; log: Log };
