// Uses the server as n8n's MCP Client Tool does, and prints what it got. Its arguments are in the environment.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CompatibilityCallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";

const headers = { Authorization: `Bearer ${process.env.MCP_TOKEN}` };
const transport = new StreamableHTTPClientTransport(new URL(process.env.MCP_URL), { requestInit: { headers } });
const client = new Client({ name: "test", version: "1" }, { capabilities: {} });
const errors = [];
client.onerror = (error) => errors.push(error.message);
await client.connect(transport);

async function call(name, values) {
  const result = await client.callTool({ name, arguments: values }, CompatibilityCallToolResultSchema);
  if (result.isError) errors.push(result.content[0].text);
  return result.structuredContent ?? result.content[0].text;
}

const tools = (await client.listTools()).tools.map((tool) => tool.name);
await call("add_tool", { data: "The user's cat is called Miso" });
const found = await call("search_tool", { query_text: "What is my cat called?" });
const [, id] = found.match(/id (\w+).*Miso/);
await call("update_tool", { id, data: "The user's cat is called Tofu" });
const profile = await call("profile_tool", {});
await call("forget_tool", { id });
console.log(JSON.stringify({ tools, found, profile, errors }));
await client.close();
