// The call in progress: the client, progress, logs, waiting and approval. Times are in milliseconds.

import type { Image } from "./content.js";
import { big, bytes, fromJson, invoke, toJson } from "./host.js";

/** What the client says about itself. Fit for a record, never for a decision. */
export interface Origin {
  requestId?: string;
  clientName?: string;
  clientVersion?: string;
}

export interface Preview {
  title: string;
  facts?: Record<string, unknown>;
  /** Its first row names the columns. */
  table?: unknown[][];
  /** In the unified format. */
  diff?: string;
  /** Whatever else the call depends on, such as a revision. */
  state?: unknown;
}

export const origin = (): Promise<Origin> => invoke("call.getOrigin");

/** Tells one client's calls from another's. */
export const clientId = (): Promise<string> => invoke("call.clientId");

/** Who is calling, where the server lets people in by OAuth. */
export const personId = (): Promise<string | undefined> => invoke("call.personId");

/** A text from the manifest's `data`. */
export const data = (name: string): Promise<string | undefined> => invoke("call.data", name);

export const progress = (done: number, total?: number, message?: string): Promise<void> =>
  invoke("call.progress", done, total, message);

/** Adds a picture to a JSON result. */
export const attach = (image: Image): Promise<void> => invoke("call.attachImage", image.mimeType, image.data);

/** `console` reaches the same log. */
export const log = (message: string, level: "debug" | "info" | "warning" | "error" = "info"): Promise<void> =>
  invoke("call.log", level, message);

export const sleep = (milliseconds: number): Promise<void> => invoke("call.sleep", big(milliseconds));

/** The time left before Bulkhead ends this call. */
export const remaining = async (): Promise<number> => Number(await invoke<bigint>("call.remainingMilliseconds"));

/** How far the user's clock is ahead of UTC. A `Date`'s own local time is UTC in a component. */
export const utcOffset = async (moment = new Date()): Promise<number> =>
  1000 * (await invoke<number>("call.utcOffset", BigInt(Math.floor(moment.getTime() / 1000))));

/** Keeps a value as JSON in this server's memory, until the server ends or the plugin's config changes. */
export const remember = async (key: string, value: unknown): Promise<void> =>
  invoke("call.remember", key, bytes(toJson(value)));

export const recall = async (key: string): Promise<unknown> => fromJson(await invoke("call.recall", key));

/** Returns only if a person has approved this call. Otherwise the call ends here. */
export const requireApproval = (consequence: string): Promise<void> => invoke("call.requireApproval", consequence);

/**
 * For a tool with `preview: true`, before it changes anything. It returns only if the call may go on. An approval
 * holds while all of this stays the same.
 */
export async function preview({ title, facts = {}, table = [], diff, state }: Preview): Promise<void> {
  const [columns, ...rows] = table.map((row) => row.map(String));
  const named = Object.entries(facts).map(([name, value]) => ({ name, value: String(value) }));
  const shown = { title, facts: named, table: columns && { columns, rows }, diff };
  await invoke("call.givePreview", shown, bytes(toJson(state)));
}
