// On request, a provider will fetch URLs, call servers and read stored files. Each of those is a way out of the
// sandbox, so this filter removes or rejects them.

import type { Model } from "../config/config.ts";
import { isRecord } from "../text/json.ts";
import type { Route } from "./apis.ts";

/** A request that the gateway will not forward. The message is sent to the harness. */
export class RejectedRequest extends Error {}

const MAX_DEPTH = 16;

/** The types of tool that run in the harness, not at the provider. Claude Code's tools have no type. */
const CLIENT_TOOL = /^(custom|function|namespace|local_shell|apply_patch|(bash|text_editor)_\d+)$/;

/** These fields hold the harness's own data and schemas, where any key may occur, so they are not searched. */
const OPAQUE_FIELDS = new Set(["input", "arguments", "parameters", "input_schema", "schema", "json_schema"]);

const STORED_ID_FIELD = /^(file_id|file_ids|file_uri|container_id|vector_store_ids|approval_request_id)$/;
const URL_FIELD = /^(url|uri|file_data|\w+_url)$/;

/** Builds the request for the provider: only the route's allowed fields, with the familiar's model. */
export function filterRequest(
  request: Record<string, unknown>,
  route: Route,
  model: Pick<Model, "name" | "effort">,
): Record<string, unknown> {
  const checked = Object.entries(route.checked).filter(([name]) => (request[name] ?? null) !== null);
  for (const [name, { shape, rule }] of checked)
    if (!shape.safeParse(request[name]).success)
      throw new RejectedRequest(`The gateway does not pass on this ${name}. ${rule}`);

  const allowed = [...route.fields, ...checked.map(([name]) => name)];
  const fields = Object.entries(request)
    .filter(([name]) => allowed.includes(name))
    .map(([name, value]) => [name, name === "input" ? filterInput(value) : filterField(name, value, 0)]);
  const filtered = { ...Object.fromEntries(fields), ...route.overrides?.(request), model: model.name };
  return route.adapt?.(filtered, model) ?? filtered;
}

/** In the Responses API, an input item's `id` can refer to an item stored at the provider. */
function filterInput(input: unknown): unknown {
  if (!Array.isArray(input)) return filterValue(input, 0);
  return input.filter(isRecord).map(({ id: _, ...item }) => {
    if ((item.type ?? item.role ?? "item_reference") === "item_reference") throw storedIdError("an item");
    return filterValue(item, 0);
  });
}

function filterField(name: string, value: unknown, depth: number): unknown {
  if (OPAQUE_FIELDS.has(name) || value === null) return value;
  if (STORED_ID_FIELD.test(name) || (name === "audio" && isRecord(value) && "id" in value))
    throw storedIdError(name);
  if (URL_FIELD.test(name) && typeof value === "string" && !/^(data:|[\w+/=]*$)/.test(value))
    throw new RejectedRequest(
      `The gateway passes on no ${name} for the provider to fetch. Send the content itself.`,
    );
  if (name === "tools") return filterValue(Array.isArray(value) ? value.filter(isClientTool) : [], depth);
  return filterValue(value, depth);
}

function filterValue(value: unknown, depth: number): unknown {
  if (depth > MAX_DEPTH) throw new RejectedRequest(`The request is nested more than ${MAX_DEPTH} deep.`);
  if (Array.isArray(value)) return value.map((item) => filterValue(item, depth + 1));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, inner]) => [name, filterField(name, inner, depth + 1)]),
  );
}

function isClientTool(tool: unknown): boolean {
  if (!isRecord(tool)) return false;
  return tool.type === "tool_search"
    ? tool.execution === "client"
    : CLIENT_TOOL.test(String(tool.type ?? "custom"));
}

function storedIdError(what: string): RejectedRequest {
  return new RejectedRequest(
    `The gateway passes on no id of something stored at the provider, such as ${what}.`,
  );
}
