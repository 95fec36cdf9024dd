import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { MANIFEST } from "../../github/manifest.ts";
import { jsonOf } from "./json.ts";
import type { Repository, User, World } from "./world.ts";

export type Payload = { action: string } & Record<string, unknown>;
export type Delivery = { id: string; event: string; payload: Payload };

/** Signs and sends the App's deliveries. */
export class Webhooks {
  readonly secret = randomBytes(20).toString("hex");
  /** Where deliveries go. */
  url = "";
  /** Fills in the fields that the simulation leaves out. */
  complete = (_event: string, payload: Payload): Payload => payload;
  /** Every try at a delivery, oldest first. The status of one that got no answer is 0. */
  readonly attempts: { delivery: Delivery; status: number; at: string }[] = [];
  readonly #world: World;
  #held?: Delivery[];

  constructor(world: World) {
    this.#world = world;
  }

  async emit(repo: Repository, event: string, payload: Payload & { sender: User }): Promise<void> {
    if (![...MANIFEST.default_events, "installation"].includes(event)) return;
    const delivery = this.#deliveryOf(repo, event, payload);
    if (this.#held) return void this.#held.push(delivery);
    const response = await this.send(delivery);
    if (!response.ok)
      throw new Error(`The ${event} delivery got ${response.status}: ${await response.text()}`);
  }

  /** GitHub tells an App of its own comments too, and does not care whether that arrives. */
  echo(repo: Repository, event: string, payload: Payload): void {
    this.send(this.#deliveryOf(repo, event, { ...payload, sender: this.#world.bot })).catch(() => {});
  }

  /** Keeps back the deliveries of `action`, so that they can be sent late, twice or out of order. */
  async hold<T>(action: () => Promise<T>): Promise<[T, ...Delivery[]]> {
    const held: Delivery[] = [];
    this.#held = held;
    try {
      return [await action(), ...held];
    } finally {
      this.#held = undefined;
    }
  }

  async send(delivery: Delivery): Promise<Response> {
    let status = 0;
    try {
      const response = await this.#post(delivery);
      status = response.status;
      return response;
    } finally {
      this.attempts.push({ delivery, status, at: new Date().toISOString() });
    }
  }

  async #post({ id, event, payload }: Delivery): Promise<Response> {
    const body = JSON.stringify(payload);
    const signature = `sha256=${createHmac("sha256", this.secret).update(body).digest("hex")}`;
    const headers = {
      "content-type": "application/json",
      "x-github-event": event,
      "x-github-delivery": id,
      "x-hub-signature-256": signature,
    };
    return fetch(this.url, { method: "POST", headers, body, signal: AbortSignal.timeout(10_000) });
  }

  #deliveryOf(repo: Repository, event: string, fields: Payload): Delivery {
    const payload = {
      repository: jsonOf(this.#world, repo).repository(),
      installation: { id: this.#world.installationOf(repo) },
      ...fields,
    };
    return { id: randomUUID(), event, payload: this.complete(event, structuredClone(payload)) };
  }
}
