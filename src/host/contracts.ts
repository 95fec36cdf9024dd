import { readFileSync } from "node:fs";
import type { ErrorObject, SchemaObject } from "ajv";

/** One of the JSON Schemas in `contracts/`. */
export function readContract(name: "session-brief" | "result"): SchemaObject {
  return JSON.parse(readFileSync(new URL(`../../contracts/${name}.schema.json`, import.meta.url), "utf8"));
}

export function describeViolations(errors: ErrorObject[] | null | undefined): string {
  const described = (errors ?? []).map(({ instancePath, message, params }) =>
    params.additionalProperty
      ? `${instancePath}/${params.additionalProperty} is not a known field`
      : `${instancePath || "it"} ${message}`,
  );
  return [...new Set(described)].join("; ");
}
