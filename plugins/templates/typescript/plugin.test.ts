import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import test from "node:test";

import { FakeHost } from "#bulkhead/testing";

import plugin from "./plugin.js";

test("greets by name", async () => {
  const host = await FakeHost.start(plugin);
  assert.deepEqual(await host.call("myplugin_greet", { name: " Ann " }), { greeting: "Hello, Ann!" });
  await assert.rejects(host.call("myplugin_greet", { name: " " }), /the name is empty/);
});

test("counts words only in its folder", async () => {
  const host = await FakeHost.start(plugin);
  await writeFile(`${host.folders.notes}/one.txt`, "one two\nthree");
  assert.deepEqual(await host.call("myplugin_count_words", { path: "one.txt" }), { words: 3 });
  await assert.rejects(host.call("myplugin_count_words", { path: "../other.txt" }), { code: "not_granted" });
});

test("fetches a page", async () => {
  const host = await FakeHost.start(plugin);
  await host.reply("GET", "/news", { body: "Nothing new." });
  assert.deepEqual(await host.call("myplugin_fetch", { path: "/news" }), { status: 200, text: "Nothing new." });
});
