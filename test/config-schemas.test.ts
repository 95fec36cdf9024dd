import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherFile } from "../src/config/policy.ts";
import { configFile } from "../src/config/schema.ts";

test.each([
  ["familiard", configFile, { familiars: [{ id: "cody", harness: "codex" }], policy: { draft: false } }],
  ["familiars", eitherFile, { memory: { enabled: true }, repos: { app: { draft: false } } }],
])(
  "contracts/%s.schema.json is what `npm run contracts` makes of the zod schema",
  async (name, schema, valid) => {
    const generated = { title: `${name}.yml`, ...z.toJSONSchema(schema, { io: "input" }) };
    await expect(`${JSON.stringify(generated, null, 2)}\n`).toMatchFileSnapshot(
      `../contracts/${name}.schema.json`,
    );

    const accepts = new Ajv2020({ strict: false, validateFormats: false }).compile(generated);
    expect([accepts(valid), accepts({ ...valid, typo: 1 })]).toEqual([true, false]);
  },
);
