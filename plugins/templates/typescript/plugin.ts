import * as z from "zod";

import { BulkheadError, Dir, Plugin } from "#bulkhead";

const plugin = new Plugin();
export default plugin;

plugin.tool(
  "myplugin_greet",
  { description: "Greets someone.", input: { name: z.string().describe("Who is greeted.") }, readOnly: true },
  ({ name }) => {
    if (!name.trim()) throw new BulkheadError("invalid_argument", "the name is empty");
    return { greeting: `Hello, ${name.trim()}!` };
  },
);

plugin.tool(
  "myplugin_count_words",
  {
    description: "Counts the words in a note.",
    input: { path: z.string().describe("The note's file.") },
    readOnly: true,
  },
  async ({ path }) => {
    const note = await new Dir("notes").readText(path);
    return { words: note.split(/\s+/).filter(Boolean).length };
  },
);

plugin.tool(
  "myplugin_fetch",
  {
    description: "Fetches a page of the site.",
    input: { path: z.string().startsWith("/") },
    readOnly: true,
    openWorld: true,
  },
  async ({ path }) => {
    // The host in a URL can be the name of a slot in plugin.toml.
    const response = await fetch(`https://site${path}`);
    return { status: response.status, text: await response.text() };
  },
);
