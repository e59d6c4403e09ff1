// The way to Bulkhead: the contract's bindings in a component, and a pipe in a test. Values are as jco spells them.

import { BulkheadError, type ErrorCode } from "./errors.js";

/** `name` is like `files.listFolder`. An error of the contract is thrown with its record as `payload`. */
export type Link = (name: string, parameters: unknown[]) => unknown;

export interface Variant<Tag = string, Value = unknown> {
  tag: Tag;
  val?: Value;
}

export type Data = string | Uint8Array;

let link: Link | undefined;

export function connect(current: Link | undefined): void {
  link = current;
}

export async function invoke<T = void>(name: string, ...parameters: unknown[]): Promise<T> {
  if (!link) throw new Error("Bulkhead can be used only during a call: in a tool, and in a test through FakeHost");
  try {
    return (await link(name, parameters)) as T;
  } catch (error) {
    const { payload } = error as { payload?: { kind: string; message: string } };
    throw payload ? new BulkheadError(inSnakeCase(payload.kind) as ErrorCode, payload.message) : error;
  }
}

export function inSnakeCase(name: string): string {
  return name.replaceAll("-", "_");
}

export function big(number: number): bigint;
export function big(number: number | undefined): bigint | undefined;
export function big(number: number | undefined): bigint | undefined {
  return number === undefined ? undefined : BigInt(Math.max(0, Math.ceil(number)));
}

export function bytes(data: Data): Uint8Array {
  return typeof data === "string" ? new TextEncoder().encode(data) : data;
}

export function text(data: Uint8Array): string {
  return new TextDecoder().decode(data);
}

/** `JSON.stringify` would give `{}` for some of these, and `null` for others. */
export function toJson(value: unknown): string {
  return JSON.stringify(value ?? null, (key, one: unknown) => {
    if (one instanceof Promise) throw new TypeError(`\`${key}\` is a Promise; await it`);
    if (typeof one === "number" && !Number.isFinite(one)) throw new TypeError(`\`${key}\` is ${one}, which JSON lacks`);
    if (one instanceof Map) return Object.fromEntries(one) as unknown;
    return one instanceof Set ? [...one] : one;
  });
}

export function fromJson(stored: Uint8Array | undefined): unknown {
  return stored && JSON.parse(text(stored));
}
