"use strict";
// The views that are lists: documents, tasks and sessions.

const LIST_PAGE = 50;

const skipOf = (query) => Math.max(0, Number.parseInt(query.skip, 10) || 0);
const pageOf = (items, skip) => ({ items: items.slice(skip, skip + LIST_PAGE), more: items.length > skip + LIST_PAGE });

function pager(skip, hasMore) {
  const link = (words, to) => el("a.button", { href: route.changed({ skip: to || null }), "data-key": words }, words);
  return el("p.paging", skip > 0 && link("‹ Previous", Math.max(0, skip - LIST_PAGE)), hasMore && link("Next ›", skip + LIST_PAGE));
}

const DOCUMENT_KINDS = {
  handshake: "Handshake", seam: "Handoffs", session: "Sessions", stream: "Streams", tasks: "Tasks", thread: "Threads", brief: "Briefs",
  rollup: "Rollups", index: "Index", chronicle: "Chronicle", page: "Overflow pages", roster: "Roster",
};
const documentKind = (name) => name.split("/")[0];

async function documentsView(query) {
  const { items, more } = await source.documents({ skip: skipOf(query), kind: query.kind });
  const row = ({ name, path, changed }) =>
    el("li.spread", el("a", { href: route.to("timeline", { doc: name }) }, path), el("span.muted", `changed ${minute(changed)}`));
  return [
    el("h2", "Documents"),
    el("p.muted", "Open one to see it under the time slider."),
    choices("kind", query, Object.entries(DOCUMENT_KINDS)),
    !items.length && el("p.empty", "There is none of this kind."),
    groupsOf(items, ({ name }) => documentKind(name)).map(([kind, own]) => [el("h3", DOCUMENT_KINDS[kind] ?? kind), el("ul.rows", own.map(row))]),
    pager(skipOf(query), more),
  ];
}

function taskItem(task) {
  const facts = [
    task.dependencies.length > 0 && `after ${task.dependencies.join(", ")}`,
    task.attempts > 0 && plural(task.attempts, "failed attempt"),
    task.files.join(", "),
  ];
  return el(
    "li",
    el("p", el("code", task.id), " ", storyLink(task.event, task.name), " ",
      stateTag(task.ready && task.status === "pending" ? "ready" : task.status), !task.unchecked && " ",
      task.ground && (task.unchecked ? flagTags([task.ground]) : el("span.ground", task.ground)), " ", task.agent && nameTag(task.agent)),
    task.description && el("p.words", task.description),
    el("p.muted", facts.filter(Boolean).join(" · ")),
    task.evidence && evidenceList([{ kind: task.evidence_kind, text: task.evidence }]),
  );
}

async function tasksView(query) {
  const { feature, progress, tasks } = await source.tasks();
  const order = ["stuck", "in_progress", "pending", "done", "skipped"];
  const wanted = tasks
    .filter((task) => concerns(query, task.agent) && mentions(query, task.id, task.name, task.description, task.status, task.agent, ...task.files))
    .sort((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
  const { items, more } = pageOf(wanted, skipOf(query));
  return [
    el("h2", feature ? `Tasks: ${feature}` : "Tasks"),
    tasks.length ? el("p.muted", progress) : el("p.empty", "There are no tasks. To add one: ", el("code", 'handoff task add "NAME"')),
    tasks.length > 0 && !wanted.length && nothingToList(query),
    groupsOf(items, ({ status }) => status).map(([status, own]) => [
      el("h3.capital", status.replace("_", " "), counted(wanted.filter((task) => task.status === status).length)),
      el("ul.rows", own.map(taskItem)),
    ]),
    pager(skipOf(query), more),
  ];
}

async function sessionsView(query, { overview }) {
  const { items, observed, more } = await source.sessions({ skip: skipOf(query), by: query.who });
  const sessions = items.toReversed();
  const drawn = new Set();

  // A line of succession stays in one column. Only a fork is indented.
  function lineage(session) {
    if (drawn.has(session.key)) return [];
    drawn.add(session.key);
    const successors = sessions.filter((other) => other.parent === session.key);
    const item = el(
      `li.session.${hueOf(session.author)}`,
      el("p", speaker(session), " ", storyLink(session.seam ?? session.first, session.goal || "no goal stated"), " ", stateTag(session.shown_state)),
      el("p.muted", `${session.key} · ${minute(session.started)} to ${minute(session.last)}`,
        session.parent && ` · follows ${session.parent}`, session.merged.length > 0 && ` · merged ${session.merged.join(", ")}`),
      successors.length > 1 && successors.map((other) => el("ol.lineage", lineage(other))),
    );
    return [item, successors.length === 1 && lineage(successors[0])];
  }

  const isRoot = (session) => !sessions.some((other) => other.key === session.parent);
  const lines = [...sessions.filter(isRoot), ...sessions].map(lineage).filter((line) => line.length);
  return [
    el("h2", "Session lineage"),
    choices("who", query, overview.agents.filter((name) => name !== "machine").map((name) => [name, name])),
    !items.length && nothingToList(query, "No session has written anything yet."),
    lines.reverse().map((line) => el("ol.lineage", line)),
    observed.length > 0 && [el("h3", "Observed in hosts' transcripts"), el("ul.rows", observed.map(observedItem))],
    pager(skipOf(query), more),
  ];
}

// A view that is drawn whole from one function.
function listView(draw) {
  const node = el("section.panel.sheet");
  return { node, show: async (query, context) => refill(node, await draw(query, context).catch(failure)) };
}
