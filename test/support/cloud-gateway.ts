import { parseConfig } from "../../src/config/config.ts";
import { DEFAULT_POLICY } from "../../src/config/policy.ts";
import { DEFAULT_TIMINGS } from "../../src/config/timings.ts";
import { Gateway } from "../../src/gateway/gateway.ts";
import { lookUpModel } from "../../src/gateway/prices.ts";
import { listen } from "../../src/host/sockets.ts";
import { startScriptedModel } from "../../src/simulator/model/scripted-model.ts";
import { CLOUD_MODELS, startCloud, useVariables } from "./clouds.ts";
import { untilTestEnds } from "./folders.ts";

const greeting = () => ({ say: "Hi.", inputTokens: 1000 });

/** A gateway in this process, in front of a cloud. With `isBare`, the process has no credentials for that. */
export async function startCloudGateway(
  cloudName,
  { script = greeting, name = CLOUD_MODELS[cloudName], api, answer, key, isBare, timings } = {},
) {
  const cloud = await startCloud(cloudName, {
    model: untilTestEnds(await startScriptedModel(script)),
    answer,
    key,
  });
  useVariables(isBare ? cloud.bare : cloud.variables);
  const file = {
    familiars: [{ id: "cody", harness: "pi", model: `mine/${name}` }],
    providers: { mine: { ...cloud.provider, api } },
  };
  const [{ model }] = parseConfig(JSON.stringify(file), "familiard.yml").familiars;
  const gateway = new Gateway({
    model: { ...model, ...(await lookUpModel(model)), key },
    policy: DEFAULT_POLICY,
    operatorHosts: [],
    clock: { deadline: Number.POSITIVE_INFINITY },
    timings: { ...DEFAULT_TIMINGS, modelRetryMs: 1, ...timings },
  });
  const { url } = untilTestEnds(await listen(gateway.serverFor("harness").server));
  const { budget } = gateway;
  return {
    url,
    budget,
    model: gateway.model,
    cloudUrl: cloud.url,
    received: cloud.received,
    post: (path, body, headers) => fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) }),
    usage: () => budget.drained().then(() => budget.usage),
  };
}
