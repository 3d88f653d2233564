// Hands work from claude to codex through two servers, and prints what happened as JSON. The argument is the command.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { getEncoding } from "js-tiktoken";

async function connect(name) {
  const client = new Client({ name: "typescript-test", version: "1" });
  const args = ["mcp", "--as", name];
  await client.connect(new StdioClientTransport({ command: process.argv[2], args, env: process.env }));
  return client;
}

async function call(client, name, args = {}) {
  const result = await client.callTool({ name, arguments: args });
  if (result.isError) throw new Error(result.content[0].text);
  return result.content[0].text;
}

const [claude, codex] = await Promise.all([connect("claude"), connect("codex")]);
const claim = await call(claude, "claim", { text: "The cache is per process" });
const seam = await call(claude, "seam", { goal: "Fix it", stopped: "Reads work", next: "Edit warm.py", to: "codex" });
const resume = await call(codex, "resume");
await call(codex, "review", { action: "contradict", id: claim, text: "Two workers share it" });
await call(codex, "ack", { id: seam.split("\n")[0], understood: "Warm-up is left", first_action: "Open warm.py" });
const verify = await call(codex, "verify");
const handshake = (await codex.readResource({ uri: "handoff://documents/handshake" })).contents[0].text;
const listed = JSON.stringify((await codex.listTools()).tools);
const tokens = Object.fromEntries(["o200k_base", "cl100k_base"].map((n) => [n, getEncoding(n).encode(listed).length]));
await Promise.all([claude.close(), codex.close()]);
console.log(JSON.stringify({ resume, verify, handshake, tokens }));
