"use strict";
// The opening view: what needs attention, who is working on what, and the latest handoffs.

const STAGE_TONES = { waiting: "warn", declined: "bad", taken: "busy", done: "good" };
const WORK_TIMES = { task: "Task, started", handoff: "Handoff, taken", session: "Session, last wrote" };

const topicName = ({ topic }) => ({ unacknowledged: "handoff", "typed-in": "typed in" })[topic] ?? topic.replaceAll("-", " ");

// The operator's come first, and notices, which nobody can clear, last.
function findingsByWho(findings, query) {
  const rank = ({ who }) => ["operator", undefined, "anyone", null].indexOf(["operator", "anyone", null].includes(who) ? who : undefined);
  return findings
    .filter((found) => concerns(query, found.who) && mentions(query, topicName(found), found.who, found.message, found.command))
    .sort((a, b) => rank(a) - rank(b) || (a.who ?? "").localeCompare(b.who ?? ""));
}

function whoHeading(who, count) {
  const words = who === "anyone" ? "For anyone" : who === "operator" ? ["For you, the ", nameTag(who)] : ["For ", nameTag(who)];
  return el("h3", who ? words : "Notices", counted(count));
}

function findingItem(found) {
  const tag = `${found.id ? "a" : "span"}.state.${found.who ? "warn" : "plain"}`;
  return el(
    "li.finding",
    el("p", el(tag, { href: found.id ? route.story(found.id) : null }, topicName(found)), " ", found.message),
    el("p", el("code.command", found.command)),
  );
}

function attentionLists(attention, query) {
  if (!attention) return [el("h2", "Needs attention"), el("p.empty", "Looking…")];
  if (attention instanceof Error) return [el("h2", "Needs attention"), failure(attention)];
  const findings = findingsByWho(attention.findings, query);
  const ofTopic = (who) => ([topic, items]) => folded(items, 3, findingItem, `like this (${topic})`,
    el("a", { href: route.to("audit", { who, filter: `${topic} ${query.filter ?? ""}`.trim() }) }, `All ${number(items.length)}`));
  return [
    el("h2", "Needs attention", counted(findings.length)),
    !findings.length && nothingToList(query, "Nothing in the ledger waits for anyone."),
    groupsOf(findings, ({ who }) => who).map(([who, items]) =>
      el("div.group", whoHeading(who, items.length), groupsOf(items, topicName).map(ofTopic(who)))),
  ];
}

function workItem({ kind, id, text, time, branch, action, doubt }) {
  return el(
    "li",
    el("p", storyLink(id, text), " ", doubt && flagTags([doubt])),
    action && el("p", el("span.muted", "Last: "), action),
    el("p.muted.small", `${WORK_TIMES[kind]} ${minute(time)}`, branch && [", on ", el("code", branch)]),
  );
}

function workLists(working, query) {
  const items = working.filter((item) => concerns(query, item.agent) && mentions(query, item.agent, item.text, item.branch, item.action, item.id));
  return [
    el("h2", "Who is working on what"),
    !items.length && nothingToList(query, "Nobody has work under way."),
    groupsOf(items, ({ agent }) => agent).map(([agent, own]) =>
      el("div.group", el("h3", nameTag(agent)), folded(own, 3, workItem, `of ${agent}'s`, el("a", { href: route.to("sessions", { who: agent }) }, "All sessions")))),
  ];
}

function handoffItem(handoff) {
  const { id, to, date, goal, next, stage } = handoff;
  return el(
    "li",
    el("p", speaker(handoff), to && [" → ", to === "anyone" ? to : nameTag(to)], " ",
      el(`span.state.${STAGE_TONES[stage] ?? "plain"}`, handoff.shown_state)),
    el("p", storyLink(id, goal || next)),
    goal && next !== goal && el("p", el("span.muted", "Next: "), next),
    el("p.muted.small", minute(date), handoff.automatic && ", written automatically"),
  );
}

function handoffLists(handoffs, query) {
  const items = handoffs.filter((each) =>
    concerns(query, each.author, each.to) && mentions(query, each.author, each.to, each.goal, each.next, each.shown_state, each.id));
  const isOver = ({ stage }) => ["done", "superseded", "withdrawn"].includes(stage);
  const group = (title, some, few) => some.length > 0 && el("div.group", el("h3", title, counted(some.length)), folded(some, few, handoffItem, "handoffs"));
  return [
    el("h2", "Latest handoffs"),
    !items.length && nothingToList(query, "No handoff has been written yet."),
    group("Not finished", items.filter((each) => !isOver(each)), 4),
    group("Finished", items.filter(isOver), 2),
    handoffs.length === LIST_PAGE && el("p.muted.small", `Only the newest ${LIST_PAGE} are here. `,
      el("a", { href: route.to("timeline", { type: "seam" }) }, "All handoffs")),
  ];
}

const firstSteps = () => el("p.empty", "Nothing has been recorded yet. Try ", el("code", 'handoff claim "FACT" --as NAME'),
  ", or ", el("code", "handoff connect"), " to set up your agents.");

async function presentView(query, { overview, attention }) {
  const found = await source.present().catch((error) => error);
  const panel = (id, label, content) => el("section.panel.sheet", { id, "aria-label": label }, content);
  const orFailure = (draw, name) => (found instanceof Error ? failure(found) : draw(found[name], query));
  return [
    overview.total === 1 && firstSteps(),
    overview.last < overview.total && el("p.empty", `This is how things stood at the end of the export's range, ${second(overview.latest)}.`),
    panel("attention", "Needs attention", attentionLists(attention, query)),
    el("div.beside",
      panel("working", "Who is working on what", orFailure(workLists, "working")),
      panel("handoffs", "Latest handoffs", orFailure(handoffLists, "handoffs"))),
  ];
}

// On a phone the lists are one below another, and the first may be long.
function createPresentView() {
  const view = siftedView("div.present", presentView);
  view.node.prepend(el("p.jumps", [["working", "Who is working"], ["handoffs", "Latest handoffs"]].map(([id, words]) => {
    const button = el("button.button", `${words} ↓`);
    button.addEventListener("click", () => byId(id)?.scrollIntoView());
    return button;
  })));
  return view;
}

async function auditView(query, { attention }) {
  if (!attention?.findings) return attentionLists(attention, query);
  const findings = findingsByWho(attention.findings, query);
  const { items, more } = pageOf(findings, skipOf(query));
  return [
    el("h2", "Needs attention", counted(findings.length)),
    !findings.length && nothingToList(query, "Nothing in the ledger waits for anyone."),
    groupsOf(items, ({ who }) => who).map(([who, own]) =>
      [whoHeading(who, findings.filter((found) => found.who === who).length), el("ul.rows", own.map(findingItem))]),
    pager(skipOf(query), more),
  ];
}
