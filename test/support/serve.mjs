// `familiard serve`, with the timings that are its one argument, as JSON.

import { serve } from "../../dist/cli/serve.js";
import { DEFAULT_TIMINGS } from "../../dist/config/timings.js";

await serve({ timings: { ...DEFAULT_TIMINGS, ...JSON.parse(process.argv[2]) } });
process.exit();
