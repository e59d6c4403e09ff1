// The manifest's read-only statements, on a SQLite file in a granted folder.

import { invoke, type Variant } from "./host.js";

/** An integer is a `bigint` only if a `number` cannot hold it. */
export type Value = null | number | bigint | string | Uint8Array;

/** A slot in the manifest's `databases`. */
export class Database {
  constructor(readonly slot: string) {}

  /** Each row by the names of its columns. */
  async query(statement: string, ...parameters: Value[]): Promise<Record<string, Value>[]> {
    type Rows = { columns: string[]; rows: Variant<string, Value>[][] };
    const { columns, rows } = await invoke<Rows>("sql.query", this.slot, statement, parameters.map(variantOf));
    return rows.map((row) => Object.fromEntries(row.map((cell, index) => [columns[index], valueOf(cell)])));
  }
}

function variantOf(value: Value): Variant {
  if (value === null) return { tag: "null" };
  if (typeof value === "string") return { tag: "text", val: value };
  if (value instanceof Uint8Array) return { tag: "blob", val: value };
  const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
  return isWhole ? { tag: "integer", val: BigInt(value) } : { tag: "real", val: value };
}

function valueOf({ val = null }: Variant<string, Value>): Value {
  return typeof val === "bigint" && Number.isSafeInteger(Number(val)) ? Number(val) : val;
}
