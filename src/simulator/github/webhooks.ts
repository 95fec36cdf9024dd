import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { jsonOf } from "./json.ts";
import type { Repository, User, World } from "./world.ts";

export type Payload = { action?: string } & Record<string, unknown>;
export type Delivery = { id: string; event: string; payload: Payload };

/** Signs and sends the App's deliveries. */
export class Webhooks {
  readonly secret = randomBytes(20).toString("hex");
  /** The App's webhook URL. */
  url = "";
  /** A hook with which tests add the payload fields that the simulator leaves out. */
  complete = (_event: string, payload: Payload): Payload => payload;
  /** Every delivery attempt, oldest first. One that got no response has the status 0. */
  readonly attempts: { delivery: Delivery; status: number; at: string }[] = [];
  readonly #world: World;
  #held?: Delivery[];

  constructor(world: World) {
    this.#world = world;
  }

  async emit(repo: Repository, event: string, payload: Payload & { sender: User }): Promise<void> {
    // These two need no subscription.
    if (![...this.#world.events, "installation", "check_suite"].includes(event)) return;
    const delivery = this.#deliveryOf(repo, event, payload);
    if (this.#held) return void this.#held.push(delivery);
    const response = await this.send(delivery);
    if (!response.ok)
      throw new Error(`The ${event} delivery got ${response.status}: ${await response.text()}`);
  }

  /** Sends what GitHub sends when an App is registered and installed. A failure is ignored. */
  async greet(): Promise<void> {
    const installation = { action: "created", installation: { id: 1 } };
    for (const [event, payload] of [
      ["ping", {}],
      ["installation", installation],
    ] as const)
      await this.send({ id: randomUUID(), event, payload }).catch(() => {});
  }

  /** Sends the webhook for something that the App itself wrote, as GitHub does. A failure is ignored. */
  echo(repo: Repository, event: string, payload: Payload): void {
    this.send(this.#deliveryOf(repo, event, { ...payload, sender: this.#world.bot })).catch(() => {});
  }

  /**
   * Returns the deliveries that `action` causes instead of sending them, so that a test can send them late, twice or
   * out of order.
   */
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
