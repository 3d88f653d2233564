"""OpenCode's plugin, run by Node.js against the real command. The events have the shapes that OpenCode 1.19 sends."""

import json
import os
import shutil
import subprocess
import sysconfig
import time

import pytest

from cli.connect.opencode import Plugin
from cli.hooks.opencode import failure

NODE = shutil.which("node")
PATH = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NODE, reason="needs Node.js")]

# "child" is a sub-agent of "root", and "grandchild" one of "child".
HOST = """
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { HandoffLedger } from "./handoff.mjs";

const known = { child: { parentID: "root", agent: "general" }, grandchild: { parentID: "child", agent: "explore" } };
const client = { session: { get: async ({ path }) => ({ data: known[path.id] ?? {} }) } };
const hooks = await HandoffLedger({ client, directory: process.cwd() });
const fire = (type, sessionID, more) => hooks.event({ event: { type, properties: { sessionID, ...more } } });
const say = (sessionID, text) => hooks["experimental.text.complete"]({ sessionID }, { text });
const compact = (sessionID) => hooks["experimental.session.compacting"]({ sessionID }, { context: [] });

async function request(sessionID) {
  const messages = [{ info: { id: "m1", role: "user", sessionID }, parts: [{ type: "text", text: "Go." }] }];
  await hooks["experimental.chat.messages.transform"]({}, { messages });
  return messages[0].parts.map((part) => part.text).join("\\n");
}

async function use(sessionID, tool, args) {
  try {
    await hooks["tool.execute.before"]({ tool, sessionID }, { args });
  } catch (error) {
    return error.message;
  }
  await hooks["tool.execute.after"]({ tool, sessionID, args }, {});
  return args;
}

async function shell(sessionID) {
  const env = {};
  await hooks["shell.env"]({ sessionID }, { env });
  return env;
}

async function serve() {
  const server = spawn("handoff", ["mcp", "--as", "opencode"]);
  const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
  const tell = (message) => server.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\\n");
  const ask = (method, params) => (tell({ id: 1, method, params }), lines.next());
  const clientInfo = { name: "opencode", version: "1" };
  await ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  tell({ method: "notifications/initialized" });
  return { call: (name, args) => ask("tools/call", { name, arguments: args }), close: () => server.stdin.end() };
}
"""


@pytest.fixture
def play(root, work, tmp_path):
    """Runs the body of an async function in a stand-in for OpenCode, and gives what it returns."""

    def run(body, path=PATH):
        (tmp_path / "handoff.mjs").write_text(Plugin().add(""))
        (tmp_path / "host.mjs").write_text(f"{HOST}console.log(JSON.stringify(await (async () => {{{body}}})() ?? 0));")
        environment = os.environ | {"PATH": path}
        done = subprocess.run([NODE, tmp_path / "host.mjs"], cwd=root, env=environment, capture_output=True, timeout=90)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    return run


@pytest.fixture
def logged(handoff_here):
    return lambda kind: json.loads(handoff_here("log", "--type", kind, "--json").stdout)


def test_a_session_gets_the_resume_in_each_request_and_a_handoff_at_exit(play, work, seams, logged):
    work.seam(goal="g", stopped="s", next="Weigh the flour \u2696")
    first, second, child, env, refused, patched = play("""
        const seen = [await request("root"), await request("root"), await request("child"), await shell("grandchild")];
        seen.push(await use("child", "write", { filePath: "HANDSHAKE.md" }));
        seen.push(await use("root", "apply_patch", { patchText: "*** Begin Patch\\n*** Delete File: HANDSHAKE.md" }));
        await use("root", "read", { filePath: "only-read.py" });
        await use("grandchild", "edit", { filePath: "caf\u00e9.py" });
        await say("root", "The cache is mended.");
        await say("child", "A sub-agent's report.");
        fire("session.idle", "child");
        fire("session.idle", "root");
        await new Promise(setImmediate);
        await hooks.dispose();
        return seen;
    """)
    assert first == second and "Weigh the flour \u2696" in first and first.endswith("\nGo.")
    assert (child, env) == ("Go.", {"OPENCODE_SESSION_ID": "root"})
    assert refused == patched and "handoff claim" in refused
    (seam,) = seams()
    for fact in ("The session ended", "caf\u00e9.py", "The cache is mended.", "opencode.explore", "opencode.general"):
        assert fact in seam
    assert "only-read" not in seam and "sub-agent's report" not in seam
    assert [read["actor"] for read in logged("read")] == ["opencode"]


def test_a_compaction_is_handed_off_and_only_the_next_request_gets_a_fresh_resume(play, seams, logged):
    summarised, after = play("""
        await use("root", "edit", { filePath: "cache.py" });
        await compact("root");
        const summarised = await request("root");
        await say("root", "A summary of everything.");
        await fire("session.compacted", "root");
        const after = await request("root");
        await use("root", "edit", { filePath: "later.py" });
        await fire("session.idle", "root");
        await hooks.event({ event: { type: "session.deleted", properties: { info: { id: "root" } } } });
        return [summarised, after];
    """)
    assert summarised == "Go." and "[opencode, automatic" in after
    assert len(logged("read")) == 1
    assert len(seams()) == 2 and not any("A summary of everything" in seam for seam in seams())


@pytest.mark.parametrize(
    "limit",
    [
        'await fire("session.error", "root", { error }); await fire("session.idle", "root");',
        'await fire("session.status", "root", { status: { type: "retry", message, next: Date.now() + 3600e3 } });',
    ],
    ids=["error", "long wait"],
)
def test_a_usage_limit_is_handed_off_while_the_window_stays_open(play, seams, limit):
    play(f"""
        const message = "No allowance is left", error = {{ name: "APIError", data: {{ statusCode: 429 }} }};
        await use("root", "edit", {{ filePath: "cache.py" }});
        await say("root", "Half of it is done.");
        {limit}
    """)
    (seam,) = seams()
    assert "usage limit" in seam and "cache.py" in seam and "Half of it is done." in seam


def test_no_read_is_recorded_if_the_first_request_fails(play, work, seams, logged):
    work.seam(goal="g", stopped="s", next="Weigh the flour")
    sent = play("""
        const sent = await request("root");
        await fire("session.error", "root", { error: { name: "APIError", data: { statusCode: 429 } } });
        await fire("session.idle", "root");
        await hooks.dispose();
        return sent;
    """)
    assert "Weigh the flour" in sent and (logged("read"), seams()) == ([], [])


@pytest.mark.parametrize(
    "payload",
    [
        {"error": {"name": "MessageAbortedError"}},
        {"error": {"name": "ContextOverflowError"}},
        {"error": {"name": "APIError"}, "agent_id": "child"},
        {"retry": {"message": "Rate limit", "next": time.time() * 1000 + 2000}},
        {"retry": {"next": "soon"}},
    ],
)
def test_a_session_that_goes_on_has_not_failed(payload):
    assert failure(payload) == ""


def test_rate_limit_headers_do_not_make_an_error_a_limit():
    data = {"statusCode": 401, "message": "Bad key", "responseHeaders": {"x-ratelimit-remaining": "429"}}
    assert failure({"error": {"name": "APIError", "data": data}}).split() == ["APIError", "401", "Bad", "key"]


def test_one_server_gives_each_call_to_its_own_root_session(play, logged):
    passed_on = play("""
        const server = await serve(), calls = [];
        for (const session of ["root", "other"]) await request(session);
        for (const [session, text] of [["grandchild", "One"], ["other", "Two"], ["root", "Three"]])
          calls.push(await use(session, "handoff_claim", { text, section: "primer" }));
        for (const args of calls) await server.call("claim", args);
        server.close();
        return calls;
    """)
    assert passed_on[0] == {"text": "One", "section": "primer"}
    sessions = {claim["body"]["text"]: claim["session"] for claim in logged("claim")}
    assert sessions == {"One": "root", "Two": "other", "Three": "root"}


def test_without_handoff_the_plugin_changes_nothing_and_prints_nothing(play, tmp_path):
    seen = play(
        """
        const edit = await use("root", "write", { filePath: "HANDSHAKE.md", content: "x".repeat(1e6) });
        const seen = [await request("root"), await shell("root"), Object.keys(edit)];
        await fire("session.idle", "root");
        await hooks.dispose();
        return seen;
        """,
        path=str(tmp_path / "empty"),
    )
    assert seen == ["Go.", {}, ["filePath", "content"]]


def test_what_bears_on_a_prompt_stays_with_it_and_what_bears_on_a_file_follows_the_edit(play, work, root):
    (root / "oven.py").write_text("heat = 1\n")
    seen = play("""
        await request("root");
        const { execSync } = await import("node:child_process");
        execSync('handoff claim "Rye dough needs a cooler oven" --as baker');
        execSync('handoff claim "This is in Celsius" --file oven.py --as baker');
        const ask = async () => {
          const info = { id: "m2", role: "user", sessionID: "root" };
          const messages = [{ info, parts: [{ type: "text", text: "Bake the rye dough" }] }];
          await hooks["experimental.chat.messages.transform"]({}, { messages });
          return messages[0].parts.at(-1).text;
        };
        const result = { output: "Edited." };
        await hooks["tool.execute.after"]({ tool: "edit", sessionID: "root", args: { filePath: "oven.py" } }, result);
        return [await ask(), await ask(), result.output];
    """)
    assert "cooler oven" in seen[0] and seen[1] == seen[0]
    assert seen[2].startswith("Edited.\n\n") and "Celsius" in seen[2]
