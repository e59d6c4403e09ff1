import * as z from "zod";

import { Endpoint, Plugin } from "#bulkhead";

const plugin = new Plugin();
export default plugin;
const api = new Endpoint("api");

const State = z.enum(["open", "closed"]);
const Issue = z.looseObject({ id: z.int(), title: z.string(), state: State });

plugin.tool(
  "list_issues",
  {
    description: "Lists issues, newest first.",
    input: {
      state: State.default("open"),
      search: z.string().default("").describe("Words that the title must contain."),
    },
    readOnly: true,
    openWorld: true,
  },
  async (query) => (await api.get("/v1/issues", { query })).json(),
);

plugin.tool(
  "create_issue",
  {
    description: "Files an issue.",
    input: { title: z.string(), labels: z.array(z.string()).default([]) },
    output: Issue,
    openWorld: true,
  },
  async (json) => (await api.post("/v1/issues", { json })).json(Issue),
);

plugin.tool(
  "close_issue",
  {
    description: "Closes an issue.",
    input: { id: z.int() },
    output: Issue,
    openWorld: true,
    destructive: true,
    approval: "Closes the issue for everyone.",
  },
  async ({ id }) => (await api.patch(`/v1/issues/${id}`, { json: { state: "closed" } })).json(Issue),
);

plugin.resource(
  "tracker://issues/{id}",
  { name: "issue", description: "One issue.", mimeType: "application/json" },
  async ({ id }) => (await api.get(`/v1/issues/${encodeURIComponent(id)}`)).json(),
);

plugin.prompt(
  "triage",
  { description: "Asks for an issue's labels.", input: { id: z.string() } },
  ({ id }) => `Read tracker://issues/${id}, and suggest labels for it.`,
);
