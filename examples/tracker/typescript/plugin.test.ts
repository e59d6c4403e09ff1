import assert from "node:assert/strict";
import test from "node:test";

import { FakeHost } from "#bulkhead/testing";

import plugin from "./plugin.js";

const issue = { id: 7, title: "Slow search", state: "closed" };

test("a search stays text", async () => {
  const host = await FakeHost.start(plugin);
  await host.reply("GET", "/v1/issues", { json: [issue] });
  assert.deepEqual(await host.call("list_issues", { search: "a&b" }), [issue]);
  assert.equal(host.requests[0].target, "/v1/issues?state=open&search=a%26b");
});

test("closing needs approval", async () => {
  const host = await FakeHost.start(plugin);
  await host.reply("PATCH", "/v1/issues/7", { json: issue });
  await assert.rejects(host.call("close_issue", { id: 7 }), { code: "policy_denied" });
  assert.deepEqual(host.requests, []);
  assert.deepEqual(await host.callApproved("close_issue", { id: 7 }), issue);
});
