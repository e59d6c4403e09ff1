export const handler = {
  async callTool(_name, input) {
    try {
      const response = await fetch(JSON.parse(input).text, { method: "POST", body: "é".repeat(100_000) });
      return { body: { tag: "json", val: JSON.stringify([response.status, await response.text()]) }, isError: false };
    } catch (error) {
      throw { kind: "failed", message: String(error) };
    }
  },
  readResource: () => [],
  getPrompt: () => [],
  check: () => [],
};
