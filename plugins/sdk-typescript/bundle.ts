// Bundles the plugin's main file for jco, and writes down what it declares. `bulkhead plugin pack` runs this.

import { readFile, writeFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";

import * as esbuild from "esbuild";

import { derive } from "./derive.js";
import { Plugin } from "./plugin.js";

const ALTERNATIVES: [RegExp, string][] = [
  [/^fs/, "Use Dir for the user's files, and import your own as JSON"],
  [/^(https?|http2|net|tls|dns|dgram)/, "Use fetch, a client that is built on it, or Endpoint"],
  [/^(child_process|cluster|worker_threads)/, "Declare a program in plugin.toml, and run it with Program"],
  [/^crypto/, "Use the global crypto, or @noble/hashes"],
  [/^path/, "Use pathe"],
  [/^zlib/, "Use CompressionStream, or fflate"],
  [/^/, "Use a library that also runs in a browser"],
];

// A test under Node has these, and a component would fail only when it came to one.
const GLOBALS: Record<string, string> = {
  Buffer: "Use Uint8Array, TextEncoder and btoa",
  Intl: "Use a library that brings its own data, such as date-fns",
  process: "Use plugin.settings in the place of environment variables",
  setImmediate: "Use setTimeout",
};

// The first is missing there, and the others ignore their locale.
const NEEDS_ICU = /\.normalize\((?:\)|"NF)|\.toLocale\w*String\([^)]/;

const withoutGlobals: esbuild.Plugin = {
  name: "bulkhead",
  setup(build) {
    const define = Object.fromEntries(Object.keys(GLOBALS).map((name) => [name, `__lacks_${name}`]));
    build.onLoad({ filter: /\.[cm]?[jt]s$/ }, async ({ path }) => {
      // Libraries name them in branches that they do not take.
      if (path.includes("node_modules")) return;
      const { code } = await esbuild.transform(await readFile(path), { loader: "ts", define, sourcefile: path });
      const uses = (name: string) => code.includes(define[name]) && !code.includes(`typeof ${define[name]}`);
      const lacking = Object.keys(GLOBALS).filter(uses);
      if (NEEDS_ICU.test(code)) return { errors: [lack(path, "the data of locales and Unicode forms", GLOBALS.Intl)] };
      return { errors: lacking.map((name) => lack(path, name, GLOBALS[name])) };
    });
  },
};

const withoutNode: esbuild.Plugin = {
  name: "bulkhead",
  setup(build) {
    build.onResolve({ filter: /^[^.]|\.node$/ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
      if (pluginData || !(isBuiltin(path) || path.endsWith(".node"))) return;
      // A package may bring its own `buffer` or `events`, or say that a browser does without.
      const other = await build.resolve(path, { importer, kind, resolveDir, pluginData: true });
      if (isBuiltin(path) && other.errors.length === 0) return;
      const [, alternative] = ALTERNATIVES.find(([pattern]) => pattern.test(path.replace("node:", "")))!;
      return { errors: [lack(importer, isBuiltin(path) ? `Node's ${path}` : "native code", alternative)] };
    });
  },
};

function lack(file: string, need: string, alternative: string): esbuild.PartialMessage {
  const library = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file.replaceAll("\\", "/"))?.[1];
  return { text: `${library ?? relative(".", file)} needs ${need}, which a component lacks. ${alternative}` };
}

/** jco would refuse these too, but without saying whose they are. esbuild names each file in a comment. */
function checkPatterns(code: string): void {
  for (const part of code.split(/^\/\/ /m)) {
    if (/(?<!\\)\\[pP]\{\w/.test(part)) {
      const alternative = "Spell out the characters, or use a library that does, such as markdown-it";
      throw new Error(lack(part.slice(0, part.indexOf("\n")), "\\p{…} in regular expressions", alternative).text);
    }
  }
}

async function bundle(main: string): Promise<void> {
  const entry = `
    import { handlerOf } from "./bulkhead/component.ts";
    import * as interfaces from "./build/host.js";
    import plugin from ${JSON.stringify(resolve(main))};
    export const handler = handlerOf(plugin, interfaces);`;
  await esbuild.build({
    stdin: { contents: entry, resolveDir: "." },
    outfile: "build/bundle.js",
    bundle: true,
    format: "esm",
    target: "es2022",
    conditions: ["worker"],
    external: ["bulkhead:*"],
    plugins: [withoutGlobals, withoutNode],
    logLevel: "silent",
  });
  checkPatterns(await readFile("build/bundle.js", "utf8"));

  const { default: plugin } = (await import(pathToFileURL(main).href)) as { default?: unknown };
  if (!(plugin instanceof Plugin)) throw new Error(`${main} must have a Plugin as its default export`);
  await writeFile("build/derived.json", JSON.stringify(derive(plugin.declared)));
}

await bundle(process.argv[2]).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
