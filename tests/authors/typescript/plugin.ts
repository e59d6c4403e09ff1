import * as z from "zod";

import { BulkheadError, call, copies, Database, Dir, Endpoint, Image, jobs, Plugin, Program, store } from "#bulkhead";

const plugin = new Plugin();
export default plugin;
const [work, api, shell] = [new Dir("work"), new Endpoint("api"), new Program("shell")];
const settings = plugin.settings({
  size: z.int().min(1).default(20).describe("How many."),
  team: z.string().optional(),
});
const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
const text = (data?: Uint8Array): string => new TextDecoder().decode(data);

const codeOf = (action: Promise<unknown>): Promise<string> =>
  action.then(
    () => "ok",
    (error: Error) => ((error.cause ?? error) as BulkheadError).code,
  );

plugin.tool("files", { description: "Uses files." }, async () => {
  await work.write("a.txt", "\ufeffone");
  await work.append("a.txt", bytes(" two"));
  const seen: unknown[] = [await codeOf(work.write("a.txt", "again")), await work.readText("a.txt")];
  const [data, file] = await work.open("a.txt");
  await file.save(data.slice(3));
  const copy = await file.saveAs(work, "in/b.txt", "copy");
  await work.truncate("a.txt", 5);
  seen.push(await file.hasChanged(), await codeOf(file.save("late")), text(await work.readBytes("a.txt", 1, 3)));
  await work.write("a.txt", Uint8Array.of(255), { overwrite: true, ownerOnly: true });
  await Promise.all([work.makePrivate("a.txt"), work.setExecutable("a.txt"), work.lock("a.txt")]);
  seen.push((await work.entries("in")).map((one) => [one.name, one.kind, one.size, one.modified.getFullYear() > 2020]));
  seen.push((await work.stat("a.txt"))?.executable, await codeOf(work.readText("a.txt")));
  await copy.remove();
  await work.remove("a.txt");
  const isRoot = (await work.roots()).includes(await work.resolve("."));
  return [...seen, await work.stat("in/b.txt"), isRoot, await codeOf(work.readText("/etc/hosts"))];
});

plugin.tool("state", { description: "Uses the store, the call and SQL." }, async () => {
  await store.put("a", { n: 1 });
  await store.put("b", 2, { waitForDisk: false });
  await store.update<number>("c", (count = 0) => count + 5);
  await store.remove("b");
  await call.remember("kept", [1]);
  await call.progress(1, 2, "half");
  await call.log("a line", "warning");
  await call.sleep(1);
  const [row] = await new Database("catalog").query("same", null, 2 ** 40, 0.5, "é", Uint8Array.of(1));
  const [{ size, team }, remaining] = [await settings(), await call.remaining()];
  const kept = [store.get("a"), store.get("b"), store.get("c", z.int()), store.keys()];
  return [
    await Promise.all([...kept, call.recall("kept"), call.recall("other")]),
    [size, team, remaining > 0 && remaining <= 120e3, Boolean(await call.clientId()), (await call.utcOffset()) < 864e5],
    [row.a, row.b, row.c, row.d, text(row.e as Uint8Array) === "\x01", (await call.origin()).clientName !== ""],
  ];
});

plugin.tool("web", { description: "Uses the endpoint.", openWorld: true }, async () => {
  const saved = await api.download("/open/file", work, "got.json");
  const query = { q: "a b&c", on: true, off: undefined };
  const reply = await api.post("/items", { query, json: { é: 1 }, headers: { "x-a": "b" } });
  const requests = [fetch("https://api/open/one"), fetch("https://api/items", { method: "POST", body: "body" })];
  const [one, two] = await Promise.all(requests.map(async (request) => (await request).json()));
  return [
    [reply.status, reply.headers.get("x-seen"), reply.json(), await api.credentials()],
    [one.target, two.body],
    [await codeOf(api.get("/closed")), await codeOf(fetch("https://other.invalid/open/one"))],
    [saved.size, (await api.upload("POST", "/items", ["see ", [work, "got.json"]])).json<{ body: string }>().body],
    [await call.data("motto"), await call.data("other"), await call.personId()],
  ];
});

plugin.tool("programs", { description: "Runs programs and jobs.", openWorld: true }, async () => {
  const script = (line: string, options = {}) => shell.command("any", ["-c", "--", line], options);
  await shell.checkKernel("any");
  const ran = await script("cat; echo $WHO; exit 3", { stdin: "Hi ", variables: { WHO: "Ann" } }).run();
  const late = await script("sleep 60", { timeoutMilliseconds: 100 }).run();
  const steps = [script("echo one; echo said >&2"), { command: script("cat"), piped: true }];
  const job = await jobs.get((await jobs.start(steps, { note: "two" })).id, { waitMilliseconds: 60e3 });
  const seen = [
    job.note,
    job.step,
    job.exit?.detail,
    text(await jobs.stderr(job.id)),
    (await jobs.output(job.id)).text(),
  ];
  const report = { endpoint: "api", target: "/items", subject: "sleeping" };
  const sleeper = await jobs.start([script("sleep 60")], { report });
  await jobs.stop(sleeper.id);
  const stopped = await jobs.get(sleeper.id, { waitMilliseconds: 60e3 });
  await jobs.remove(sleeper.id);
  return [
    [(await shell.locate()).endsWith("sh"), ran.text(), ran.ok, ran.exit.detail, late.exit.reason],
    [...seen, sleeper.exit, stopped.exit?.reason, (await jobs.newestFirst()).length],
  ];
});

plugin.tool("in_copy", { description: "Works in a copy." }, async () => {
  const script = (line: string) => [new Program("tidy").command("any", ["-c", "--", line])];
  const { commit, branch } = await copies.inspect("tidy");
  const [output, written] = await copies.run(script("cat notes.md > out.md"), { replaced: { "notes.md": "other" } });
  const job = await copies.start(
    script("echo new > new.md; git add new.md; git commit -qm New"),
    { commit },
    { branch },
  );
  await jobs.get(job.id, { waitMilliseconds: 60e3 });
  return [branch, output.ok, text(written.get("out.md")), (await copies.outcome(job.id)).files];
});

plugin.tool(
  "publish",
  {
    description: "Gives a preview.",
    input: { password: z.string() },
    approval: "Publishes it.",
    preview: true,
    secret: ["password"],
  },
  async ({ password }) => {
    await call.preview({ title: "Publish", facts: { Pages: 2 }, table: [["Name"], ["Ann"]], diff: "+ line", state: 7 });
    await call.requireApproval("Publishes it.");
    await work.write("published", password);
    return "Published";
  },
);

plugin.tool("picture", { description: "Returns a picture.", readOnly: true }, async () => {
  await call.attach(new Image(bytes("two")));
  return ["Look:", new Image(bytes("one"))];
});

plugin.tool("crash", { description: "Fails after a wait.", readOnly: true }, async () => {
  await new Promise((resolve) => setTimeout(resolve, 1));
  throw new RangeError("boom");
});

const hoarded: Uint8Array[] = [];
plugin.tool(
  "hoard",
  { description: "Adds to a global list, without end for a negative number.", input: { megabytes: z.int() } },
  ({ megabytes }) => {
    let count = megabytes;
    while (count < 0) count--;
    return hoarded.push(new Uint8Array(megabytes << 20).fill(1));
  },
);

plugin.tool("dice", { description: "Draws a number.", readOnly: true }, () => Math.random());

plugin.tool(
  "half",
  { description: "Breaks its schema.", output: z.object({ kinds: z.array(z.string()) }), readOnly: true },
  () => JSON.parse("{}"),
);

plugin.tool("forgetful", { description: "Does not await.", readOnly: true }, () => ({ roots: work.roots() }));

plugin.resource("sampler://bytes/{name}", { name: "as_bytes", description: "Its name." }, ({ name }) => bytes(name));

plugin.prompt(
  "chat",
  { description: "Starts a chat.", input: { tone: z.enum(["warm", "dry"]), topic: z.string().default("tea") } },
  ({ tone, topic }) => [
    { role: "user", content: `${tone} ${topic}` },
    { role: "assistant", content: "Gladly" },
  ],
);

plugin.check(async () => [{ health: "warning", message: `${(await work.roots()).length} folder` }]);
