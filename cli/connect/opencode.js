// Written by `handoff connect opencode`, which replaces any edit to this file.
// It passes OpenCode's events to `handoff hook opencode EVENT`. Where handoff is not installed, it does nothing.

import { exec } from "node:child_process";

const EDIT_TOOLS = ["edit", "write", "apply_patch", "multiedit", "patch"];
// A hook gives up by itself well before this.
const TIMEOUT_MS = 20000;

// Resolves to the hook's answer, or to {} if there is none. On Windows only a shell finds a handoff.cmd.
function run(event, payload) {
  return new Promise((resolve) => {
    const options = { timeout: TIMEOUT_MS, windowsHide: true };
    const child = exec(`handoff hook opencode ${event}`, options, (_error, output) => resolve(output));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  })
    .then((output) => JSON.parse(output) ?? {})
    .catch(() => ({}));
}

export const HandoffLedger = async ({ client, directory }) => {
  const sessions = new Map();

  // A sub-agent has a session of its own, but its work belongs to the root session.
  async function lookUp(id) {
    const info = (await client.session.get({ path: { id } }).catch(() => ({}))).data;
    if (info?.parentID) {
      const { root } = await find(info.parentID);
      return { root, subagent: { agent_id: id, agent_type: info.agent } };
    }
    const session = { id, queue: Promise.resolve(), told: {} };
    return Object.assign(session, { root: session });
  }

  function find(id) {
    if (!sessions.has(id)) sessions.set(id, lookUp(id));
    return sessions.get(id);
  }

  // OpenCode does not wait for its `event` handler, so a queue keeps each session's hooks in order.
  function send({ root, subagent }, event, fields) {
    const payload = { session_id: root.id, cwd: directory, ...subagent, ...fields };
    root.queue = root.queue.then(() => run(event, payload));
    return root.queue;
  }

  async function end(id) {
    const session = await sessions.get(id);
    sessions.delete(id);
    if (session && !session.subagent) await send(session, "end");
  }

  return {
    // This runs just before each request to the model, on a copy of the conversation that is not stored.
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      const first = messages.find((message) => message.info.role === "user");
      const session = first && (await find(first.info.sessionID));
      if (!session || session.subagent || session.compacting) return;
      session.failed = false;
      session.started ??= send(session, "start");
      const part = ({ info }, kind, text) => {
        const ids = { id: `prt_${kind}_${info.id}`, messageID: info.id, sessionID: session.id };
        return text ? [{ ...ids, type: "text", synthetic: true, text }] : [];
      };
      first.parts = [...part(first, "handoff", (await session.started).additionalContext), ...first.parts];
      const prompts = messages.filter((message) => message.info.role === "user");
      const { info, parts } = prompts.at(-1);
      const prompt = parts.flatMap((one) => (one.type === "text" && !one.synthetic ? [one.text] : [])).join("\n");
      if (prompt) session.told[info.id] ??= send(session, "prompt", { prompt });
      for (const message of prompts) {
        const text = (await session.told[message.info.id])?.additionalContext;
        message.parts = [...message.parts, ...part(message, "told", text)];
      }
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      const session = await find(sessionID);
      if (session.subagent) return;
      Object.assign(session, { compacting: true, started: undefined });
      await send(session, "pre-compact");
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      const session = await find(sessionID);
      if (!session.compacting && text.trim()) session.said = text;
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const event = EDIT_TOOLS.includes(tool) ? "pre-edit" : tool.startsWith("handoff_") && "pre-call";
      if (!event) return;
      const { reason } = await send(await find(sessionID), event, { tool_name: tool, tool_input: args });
      if (reason) throw new Error(reason);
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!EDIT_TOOLS.includes(tool)) return;
      const text = (await send(await find(sessionID), "post-edit", { tool_input: args })).additionalContext;
      if (text && result) result.output += `\n\n${text}`;
    },

    "shell.env": async ({ sessionID }, { env }) => {
      const root = sessionID && (await find(sessionID)).root;
      if ((await root?.started)?.additionalContext) env.OPENCODE_SESSION_ID = root.id;
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.deleted") return end(properties.info.id);
      const session = await sessions.get(properties?.sessionID);
      if (!session) return;
      const { error, status } = properties;
      const said = { last_assistant_message: session.root.said };
      if (type === "session.compacted" || type === "session.idle") session.compacting = false;
      if (type === "session.error") session.failed = true;
      if (type === "session.error" || status?.type === "retry") {
        await send(session, "failed", { ...said, error, retry: status });
      } else if (type === "session.idle" && !session.failed) {
        await send(session, session.subagent ? "subagent" : "stop", said);
      }
    },

    // OpenCode waits for this before it exits.
    dispose: async () => {
      await Promise.all([...sessions.keys()].map(end));
    },
  };
};
