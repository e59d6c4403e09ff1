// Makes the calls that its argument lists on the fake host, and prints what each gave.

import { FakeHost, type Refusal } from "#bulkhead/testing";

import plugin from "./plugin.js";

const { grants, calls } = JSON.parse(process.argv[2]);
const host = await FakeHost.start(plugin, { settings: { size: 5 }, grants });
const answers = [];
for (const [tool, input, approved] of calls) {
  const answer = approved ? host.callApproved(tool, input) : host.call(tool, input);
  answers.push(await answer.catch(({ code, preview }: Refusal) => ({ code, preview: preview ?? null })));
}
const rest = [String(await host.read("sampler://bytes/a%20b")), await host.prompt("chat", { tone: "dry" })];
console.log(JSON.stringify([answers, [...rest, (await host.check())[0]], host.progress[0].message]));
await host.close();
