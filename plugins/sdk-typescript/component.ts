// Joins a plugin to the bindings that componentize-js generates.

import { exportsOf, type Exports } from "./dispatch.js";
import { BulkheadError } from "./errors.js";
import { connect } from "./host.js";
import type { Plugin } from "./plugin.js";

type Interfaces = Record<string, Record<string, (...parameters: unknown[]) => unknown> | undefined>;

const TABLES: Record<string, string> = { files: "dirs", http: "endpoints", sql: "databases" };

export function handlerOf(plugin: Plugin, interfaces: Interfaces): Exports {
  connect((name, parameters) => {
    const [part, member] = name.split(".");
    const functions = interfaces[part];
    if (!functions) {
      throw new BulkheadError("forbidden", `the plugin's manifest declares no \`${TABLES[part] ?? "programs"}\``);
    }
    return functions[member](...parameters);
  });
  return exportsOf(plugin.declared);
}
