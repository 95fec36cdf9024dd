import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { describeViolations, readContract } from "../host/contracts.ts";
import { isSecureUrl } from "../host/sockets.ts";
import { type Brief, TRIGGER_OF_TASK } from "../run/brief.ts";
import type { Redact } from "../text/redactor.ts";

// Ajv compiles a schema at its first use, so a process that checks no brief does not pay for that.
const ajv = addFormats.default(new Ajv2020({ discriminator: true }));
const contract = readContract("session-brief");
// So that a task's mistakes are those of its own kind, and not of all three.
Object.assign(contract.properties.task, { type: "object", discriminator: { propertyName: "kind" } });
const URI = { type: "string", format: "uri" };

/** A brief that someone else wrote, or an error that says what is wrong with it. */
export function parseBrief(brief: unknown, file: string, redact: Redact): Brief {
  const fault = faultOf(brief, redact);
  if (fault || !ajv.validate<Brief>(contract, brief))
    throw new Error(`${file} is not a valid brief: ${fault}.`);
  return brief;
}

/** Why a brief must not reach a harness, if there is a reason. After the schema come the rules that the contract states only in prose. */
export function faultOf(brief: unknown, redact: Redact): string | undefined {
  if (!ajv.validate<Brief>(contract, brief)) return describeViolations(ajv.errors);

  const cloneUrl = URL.parse(brief.repo.clone_url);
  if (!ajv.validate(URI, brief.repo.clone_url) || !cloneUrl) return "the clone URL is not a URI";
  if (!isSecureUrl(cloneUrl)) return "the clone URL does not use https";
  if (cloneUrl.search || cloneUrl.hash)
    return "the clone URL has a query or fragment, which could hold a credential";

  if (brief.trigger !== TRIGGER_OF_TASK[brief.task.kind]) {
    return `the trigger ${brief.trigger} does not go with the task ${brief.task.kind}`;
  }
  const memory = brief.memory_policy;
  if (memory?.write_scopes.some((scope) => !memory.read_scopes.includes(scope)))
    return "it may write memory that it may not read";
  const tainted = pathsToSecrets(brief, redact);
  return tainted.length > 0
    ? `it holds a credential, or the value of one of the operator's secrets, in ${tainted.join(", ")}`
    : undefined;
}

function pathsToSecrets(value: unknown, redact: Redact, path = ""): string[] {
  if (typeof value === "string") return redact(value) === value ? [] : [path];
  return Object.entries(value ?? {}).flatMap(([key, inner]) =>
    pathsToSecrets(inner, redact, `${path}/${key}`),
  );
}
