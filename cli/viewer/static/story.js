"use strict";
// One event's story: who said it, on what evidence, who checked it, what rests on it, who was told, and its signature.

const EVIDENCE_FIELDS = ["pins", "run", "evidence"];
// Other parts of the story tell of these fields of a body.
const TOLD_ELSEWHERE = [...EVIDENCE_FIELDS, "text", "draft", "commit_author", "commit_date"];
const RELATIONS = {
  seam: { taken: "Taken by", brief: "Brief", before: "Handoff before", after: "Handoff after" },
  import: { before: "Revision before", after: "Revision after" },
  brief: { facts: "Facts" },
  read: { shown: "Newly shown" },
};
const VERBS = { confirmation: "checked it", contradiction: "contradicted it", retraction: "retracted it", ack: "answered it", reply: "replied", completion: "closed it", rollup: "rolled it up" };

const part = (title, ...content) => el("div.part", el("h3", title), el("div", content));
const none = (words) => el("p.muted", words);

function plainValue(value) {
  if (Array.isArray(value)) return value.map(plainValue).join("\n");
  return value && typeof value === "object" ? Object.values(value).map(plainValue).join(" — ") : String(value ?? "");
}

function evidenceList(evidence) {
  return evidence.map(({ kind, text }) =>
    el("div.evidence", el("span.muted", kind, " "), el(kind === "captured" ? "pre" : "code", text)));
}

function checkVerdict({ flagged, message, command, output }) {
  return el("div.evidence", el("p", flagged ? flagTags([message]) : message), command && el("pre", `$ ${command}\n${output}`));
}

function related(event) {
  return el("p", speaker(event), ` ${typeName(event)} `, storyLink(event.id, event.text), " ", standingTag(event), " ", when(event.date));
}

function happening(event) {
  const verb = VERBS[event.type] ?? typeName(event);
  const outcome = event.state && event.state !== "open" && [" ", standingTag(event)];
  return el("div.happening", el("p", speaker(event), ` ${verb}: `, storyLink(event.id, event.text), outcome, " ", when(event.date)), evidenceList(event.evidence));
}

function delivery({ to, answered }) {
  return el("p", to === "anyone" ? to : nameTag(to), " ", answered ? stateTag("done", "answered") : stateTag("waiting", "not answered yet"));
}

function documentLink({ name, path }, id) {
  return el("p", el("a", { href: route.changed({ doc: name, at: null, until: null, from: null, event: id.slice(0, 16) }), "data-opens": "doc" }, path));
}

function fileText({ lines, more_lines: more }) {
  if (!lines) return none("The file's bytes were erased.");
  return [el("pre.file", lines.map(([text]) => text).join("\n")), more > 0 && none(`And ${plural(more, "more line")}.`)];
}

// Who wrote a thing is told apart from who brought it into the ledger.
function origin(story) {
  const signed = el("p", nameTag(story.actor), " ", when(story.time), story.session && el("span.muted", `, session ${story.session}`));
  const { commit, commit_author: author, commit_date: date } = story.body ?? {};
  if (story.type === "import") return [commit && part("Committed by", el("p", plainValue(author) || "unknown", " ", when(date))), part("Imported by", signed)];
  if (story.imported) return [part("Said by", el("p", speaker(story), " ", when(story.date))), part("Imported by", signed)];
  return part(story.rescue ? "Rescued by" : story.original ? "Kept by" : story.observed ? "Observed by" : "Said by", signed);
}

function reader({ agent, before_it_was_disputed: wasEarly, owed_a_correction: isOwed, time }) {
  return el("p", nameTag(agent), " ", when(time), el("span.muted", wasEarly ? ", before it was contradicted " : " "),
    isOwed && el("span.state.warn", "! not yet corrected"));
}

function signature(story, verdict) {
  const isChecked = verdict && story.position <= (verdict.status === "broken" ? verdict.trusted : verdict.events);
  const state = isChecked
    ? el("span.state.good", "✓ valid")
    : el("span.state.warn", verdict?.status === "broken" ? "! cannot be trusted" : "! not verified yet");
  return el("details", el("summary", "by ", nameTag(story.actor), ` ${second(story.time)} `, state), el("pre.note", story.note));
}

function overwrite({ expected, found, changes, more_lines: more }) {
  if (!found) return none("The rescued bytes were erased.");
  return [
    none("− is what the ledger had, and + is what was found in the file."),
    diffTable(expected, found, changes, { unknownAuthor: "unknown" }),
    more > 0 && none(`And ${plural(more, "more line")}.`),
  ];
}

function storyPanel(story, verdict) {
  const isStatement = ["claim", "decision", "contradiction", "order", "gap"].includes(story.type);
  const lead = story.body?.text ?? (story.rescue ? `${story.overwrite.path} was overwritten` : story.summary || story.text);
  const fields = Object.entries(story.rescue ? {} : (story.body ?? {}))
    .filter(([name]) => !TOLD_ELSEWHERE.includes(name));
  const itsMoment = route.changed({ at: story.position });
  const listed = (title, items, show, empty) =>
    (items.length > 0 || (empty && isStatement)) && part(title, items.length ? items.map(show) : none(empty));
  return [
    el("header", el("h2", typeName(story)), el("code.muted", story.short_id), el("span", standingTag(story)),
      source.reaches(itsMoment) && el("a.button", { href: itsMoment, "data-opens": "doc" }, "Go to this moment")),
    el(
      "div.scroll",
      { tabindex: 0, role: "group", "aria-label": "Story" },
      el("p.lead", story.body ? plainValue(lead) : "(erased)"),
      story.flags.length > 0 && el("p.flags", flagTags(story.flags)),
      story.overwrite && el("div.overwrite", overwrite(story.overwrite)),
      origin(story),
      story.delivery && part("For", delivery(story.delivery)),
      story.document && part("Document", documentLink(story.document, story.id)),
      Object.entries({ ...RELATIONS[story.type], source: "From" }).map(([name, title]) => listed(title, story.related[name] ?? [], related)),
      story.file && el("div.stored", fileText(story.file)),
      story.observed && part("Session", el("p", sessionLink(story.observed, story.observed))),
      fields.map(([name, value]) => part(name.replaceAll("_", " "), el("p.words", plainValue(value)))),
      listed(story.type === "rollup" ? "Covers" : "About", story.about, related),
      listed("Said against done", story.checks, checkVerdict),
      listed("Evidence", story.evidence, (item) => evidenceList([item]), "None was given."),
      listed("Since then", story.history, happening, "Nobody has checked or contradicted it."),
      listed("Based on", story.based_on, related),
      listed("Supports", story.dependents, related, "No other claim."),
      story.more_dependents > 0 && part("", none(`And ${number(story.more_dependents)} more.`)),
      listed("Shown to", story.told, reader, "No agent's resume has shown it."),
      part("Signature", signature(story, verdict)),
    ),
  ];
}
