"use strict";
// A session's story: the turns that were observed in its transcript, among the entries that its agent recorded.

const sessionLink = (key, ...children) => el("a", { href: route.to("session", { key }) }, children);
const commandCount = ({ commands, failed }) => plural(commands, "command") + (failed ? ` (${number(failed)} failed)` : "");
// A long text scrolls, so a keyboard must be able to reach it.
const passage = (text) => el("p.words", { tabindex: text.length > 400 && 0 }, text);

function observedItem(session) {
  return el(
    "li",
    el("p", nameTag(session.actor), " ", sessionLink(session.key, session.goal ?? session.key)),
    el("p.muted", session.goal && `${session.key} · `, `${minute(session.started)} to ${minute(session.last)} · ${plural(session.files, "file")} changed`),
  );
}

function turnItem(turn) {
  const command = ({ line, exit }) => el("p", exit ? [el("span.state.bad", `✕ exit ${exit}`), " "] : null, el("code", line));
  const ran = turn.ran.length ? el("details", el("summary", commandCount(turn)), turn.ran.map(command)) : commandCount(turn);
  const ending = [turn.compacted && "context compacted", turn.failure].filter(Boolean);
  return el(
    "li.turn",
    el("p.muted", `${minute(turn.began)} · observed`, turn.subagent && ` in sub-agent ${turn.subagent}`, " · ", storyLink(turn.capture, turn.capture.slice(0, 8))),
    turn.prompt && part("Asked", passage(turn.prompt)),
    turn.commands > 0 && part("Ran", ran),
    turn.files.length > 0 && part("Changed", turn.files.map((path) => el("p", el("code", path)))),
    turn.commits.length > 0 && part("Committed", turn.commits.map(({ hash, subject }) => el("p", el("code", hash.slice(0, 8)), " ", subject))),
    turn.message && part("Last said", passage(turn.message)),
    turn.checks.length > 0 && part("Said against done", turn.checks.map(checkVerdict)),
    ending.length > 0 && part("Then", ending.join("; ")),
  );
}

function recordedItem(entry, actor) {
  return el(
    `li.turn.recorded.${hueOf(actor)}`,
    el("p.muted", `${minute(entry.time)} · recorded by `, nameTag(actor)),
    el("p", `${typeName(entry)} `, storyLink(entry.id, entry.summary || entry.short_id), " ", standingTag(entry)),
  );
}

async function sessionView(query) {
  const told = await source.session({ key: query.key ?? "" });
  const timeOf = (item) => item.began ?? item.time;
  const all = [...told.turns, ...told.recorded].sort((a, b) => (timeOf(a) < timeOf(b) ? -1 : Number(timeOf(a) > timeOf(b))));
  const { items, more } = pageOf(all, skipOf(query));
  return [
    el("h2", `Session ${told.key} `, told.observed && stateTag("observed")),
    el("p.muted", `${minute(told.began)} to ${minute(told.ended)}. `,
      told.observed && "The machine observed these turns in the host's transcript. They are not the agent's own statements."),
    told.missing.map((remark) => el("p.muted", remark)),
    el(
      "div.facts",
      told.goal && part("Goal", passage(told.goal)),
      told.flags.length > 0 && part("Warning", flagTags(told.flags).map((flag) => el("p", flag))),
      told.observed && part("In all", `${plural(told.prompts, "prompt")}, ${commandCount(told)}, ${plural(told.files.length, "file")} changed`),
      told.stopped && part("Stopped", told.stopped),
    ),
    el("ol.rows", items.map((item) => (item.capture ? turnItem(item) : recordedItem(item, told.actor)))),
    pager(skipOf(query), more),
  ];
}
