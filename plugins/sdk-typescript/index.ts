// Write a Bulkhead plugin as a few typed functions. `Plugin` is where to start.

import "./fetch.js";

export * as call from "./call.js";
export { Audio, Image, type Finding, type Message } from "./content.js";
export * as copies from "./copies.js";
export { BulkheadError, type ErrorCode } from "./errors.js";
export { Dir, File, type Entry } from "./files.js";
export { Endpoint, type Reply } from "./http.js";
export * as jobs from "./jobs.js";
export { Plugin } from "./plugin.js";
export { Command, Program, type Exit, type Output } from "./programs.js";
export { Database } from "./sql.js";
export * as store from "./store.js";
