import { isRecord } from "../text/json.ts";
import type { Route } from "./apis.ts";

// A provider will fetch addresses, call servers and read stored files for whoever asks. That is a way out of the sandbox.

export class Unservable extends Error {}

const MAX_DEPTH = 16;

/** Tools that the harness runs itself. Claude Code's have no type. */
const OWN_TOOL = /^(custom|function|namespace|local_shell|apply_patch|(bash|text_editor)_\d+)$/;

/** These hold the harness's own data and schemas, in which any name may occur. */
const OPAQUE = new Set(["input", "arguments", "parameters", "input_schema", "schema", "json_schema"]);

const STORED_ID = /^(file_id|file_ids|file_uri|container_id|vector_store_ids|approval_request_id)$/;
const ADDRESS = /^(url|uri|file_data|\w+_url)$/;

/** The request that goes to the provider: for the familiar's model, with nothing that the provider would act on. */
export function screen(
  request: Record<string, unknown>,
  route: Route,
  model: string,
): Record<string, unknown> {
  const fields = Object.entries(request)
    .filter(([name]) => route.fields.includes(name))
    .map(([name, value]) => [name, name === "input" ? screenInput(value) : screenField(name, value, 0)]);
  return { ...Object.fromEntries(fields), ...route.forced?.(request), model };
}

/** An item of a Responses request can stand for a stored one, by its id. */
function screenInput(input: unknown): unknown {
  if (!Array.isArray(input)) return screenValue(input, 0);
  return input.filter(isRecord).map(({ id: _, ...item }) => {
    if ((item.type ?? item.role ?? "item_reference") === "item_reference") throw stored("an item");
    return screenValue(item, 0);
  });
}

function screenField(name: string, value: unknown, depth: number): unknown {
  if (OPAQUE.has(name) || value === null) return value;
  if (STORED_ID.test(name) || (name === "audio" && isRecord(value) && "id" in value)) throw stored(name);
  if (ADDRESS.test(name) && typeof value === "string" && !/^(data:|[\w+/=]*$)/.test(value))
    throw new Unservable(
      `The gateway passes on no ${name} for the provider to fetch. Send the content itself.`,
    );
  if (name === "tools") return screenValue(Array.isArray(value) ? value.filter(isOwnTool) : [], depth);
  return screenValue(value, depth);
}

function screenValue(value: unknown, depth: number): unknown {
  if (depth > MAX_DEPTH) throw new Unservable(`The request is nested more than ${MAX_DEPTH} deep.`);
  if (Array.isArray(value)) return value.map((item) => screenValue(item, depth + 1));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, inner]) => [name, screenField(name, inner, depth + 1)]),
  );
}

function isOwnTool(tool: unknown): boolean {
  if (!isRecord(tool)) return false;
  return tool.type === "tool_search"
    ? tool.execution === "client"
    : OWN_TOOL.test(String(tool.type ?? "custom"));
}

function stored(what: string): Unservable {
  return new Unservable(`The gateway passes on no id of something stored at the provider, such as ${what}.`);
}
