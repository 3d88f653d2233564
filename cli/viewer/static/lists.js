"use strict";
// The views that are lists: documents, audit, tasks and sessions.

const LIST_PAGE = 50;

const skipOf = (query) => Math.max(0, Number.parseInt(query.skip, 10) || 0);
const pageOf = (items, skip) => ({ items: items.slice(skip, skip + LIST_PAGE), more: items.length > skip + LIST_PAGE });

function pager(skip, hasMore) {
  const link = (words, to) => el("a.button", { href: route.changed({ skip: to || null }), "data-key": words }, words);
  return el("p.paging", skip > 0 && link("‹ Previous", Math.max(0, skip - LIST_PAGE)), hasMore && link("Next ›", skip + LIST_PAGE));
}

async function documentsView(query) {
  const { items, more } = await source.documents({ skip: skipOf(query) });
  return [
    el("h2", "Documents"),
    el("p.muted", "Open one to see it under the time slider."),
    el("ul.rows", items.map(({ name, path, changed }) =>
      el("li.spread", el("a", { href: route.to("timeline", { doc: name }) }, path), el("span.muted", `changed ${minute(changed)}`)))),
    pager(skipOf(query), more),
  ];
}

async function auditView(query) {
  const findings = await source.audit();
  const { items, more } = pageOf(findings, skipOf(query));
  return [
    el("h2", "Needs attention", el("span.muted", ` ${number(findings.length)}`)),
    !findings.length && el("p.empty", "Nothing needs attention."),
    el("ul.rows", items.map(({ kind, id, message, remedy }) =>
      el("li", el("p", el("span.state.warn", "! ", kind), " ", id ? storyLink(id, message) : message), el("p", el("code", remedy))))),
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
      stateTag(task.ready && task.status === "pending" ? "ready" : task.status), " ", task.agent && nameTag(task.agent)),
    task.description && el("p.words", task.description),
    el("p.muted", facts.filter(Boolean).join(" · ")),
    task.evidence && evidenceList([{ kind: task.evidence_kind, text: task.evidence }]),
  );
}

async function tasksView(query) {
  const { feature, progress, tasks } = await source.tasks();
  const { items, more } = pageOf(tasks, skipOf(query));
  return [
    el("h2", feature ? `Tasks: ${feature}` : "Tasks"),
    tasks.length ? el("p.muted", progress) : el("p.empty", "There are no tasks. To add one: ", el("code", 'handoff task add "NAME"')),
    el("ul.rows", items.map(taskItem)),
    pager(skipOf(query), more),
  ];
}

async function sessionsView(query) {
  const { items, observed, more } = await source.sessions({ skip: skipOf(query) });
  const sessions = items.toReversed();
  const drawn = new Set();

  // A line of succession stays in one column. Only a fork is indented.
  function lineage(session) {
    if (drawn.has(session.key)) return [];
    drawn.add(session.key);
    const successors = sessions.filter((other) => other.parent === session.key);
    const item = el(
      `li.session.${hueOf(session.author)}`,
      el("p", speaker(session), " ", storyLink(session.seam ?? session.first, session.goal || "no goal stated"), " ", stateTag(session.status)),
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
    !items.length && el("p.empty", "No session has written anything yet."),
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
