// The plugin's private, durable key-value store. Values are kept as JSON, and an absent one is `undefined`.

import type * as z from "zod";

import { bytes, fromJson, invoke, toJson } from "./host.js";

export async function get<T = unknown>(key: string, schema?: z.ZodType<T>): Promise<T | undefined> {
  const value = fromJson(await invoke("store.get", key));
  return value === undefined || !schema ? (value as T | undefined) : schema.parse(value);
}

/** Without the wait, a power cut may bring back the value before. */
export async function put(key: string, value: unknown, { waitForDisk = true } = {}): Promise<void> {
  await invoke(waitForDisk ? "store.set" : "store.setLightly", key, bytes(toJson(value)));
}

export const remove = (key: string): Promise<void> => invoke("store.delete", key);

export const keys = (prefix = ""): Promise<string[]> => invoke("store.keys", prefix);

/** Changes a value without losing another call's write. `change` runs again if it was overtaken. */
export async function update<T>(key: string, change: (value: T | undefined) => T | Promise<T>): Promise<T> {
  for (;;) {
    const stored = await invoke<Uint8Array | undefined>("store.get", key);
    const changed = await change(fromJson(stored) as T | undefined);
    const encoded = changed === undefined ? undefined : bytes(toJson(changed));
    if (await invoke<boolean>("store.swap", key, stored, encoded)) return changed;
  }
}
