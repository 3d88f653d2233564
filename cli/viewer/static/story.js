"use strict";
// One event's story: who said it, on what evidence, who checked it, what rests on it, who was told, and its signature.

const EVIDENCE_FIELDS = ["pins", "run", "evidence"];
const VERBS = { confirmation: "checked it", contradiction: "contradicted it", retraction: "retracted it", ack: "answered it" };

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
  return el("p", speaker(event), ` ${typeName(event)} `, storyLink(event.id, event.text), " ", stateTag(event.state));
}

function happening(event) {
  const verb = VERBS[event.type] ?? typeName(event);
  const outcome = event.state && event.state !== "open" && [" ", stateTag(event.state)];
  return el("div.happening", el("p", speaker(event), ` ${verb}: `, storyLink(event.id, event.text), outcome), evidenceList(event.evidence));
}

function reader({ agent, before_it_was_disputed: wasEarly, owed_a_correction: isOwed, time }) {
  return el("p", nameTag(agent), el("span.muted", { title: second(time) }, ` ${wasEarly ? "before it was contradicted" : minute(time)} `),
    isOwed && el("span.state.warn", "! not yet corrected"));
}

function signature(story, verdict) {
  const isChecked = verdict && story.position <= (verdict.status === "broken" ? verdict.trusted : verdict.events);
  const state = isChecked
    ? el("span.state.good", "✓ valid")
    : el("span.state.warn", verdict?.status === "broken" ? "! cannot be trusted" : "! not verified yet");
  return el("details", el("summary", "by ", nameTag(story.actor), ` ${second(story.time)} `, state), el("pre", story.note));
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
  const lead = story.body?.text ?? (story.rescue ? `${story.overwrite.path} was overwritten` : story.summary);
  const fields = Object.entries(story.rescue ? {} : (story.body ?? {}))
    .filter(([name]) => name !== "text" && !EVIDENCE_FIELDS.includes(name));
  const listed = (title, items, show, empty) =>
    (items.length > 0 || (empty && isStatement)) && part(title, items.length ? items.map(show) : none(empty));
  return [
    el("header", el("h2", typeName(story)), el("code.muted", story.short_id), stateTag(story.state),
      el("a.button", { href: route.changed({ at: story.position }) }, "Go to this moment")),
    el(
      "div.scroll",
      { tabindex: 0, role: "group", "aria-label": "Story" },
      el("p.lead", story.body ? plainValue(lead) : "(erased)"),
      story.flags.length > 0 && el("p.flags", flagTags(story.flags)),
      story.overwrite && el("div.overwrite", overwrite(story.overwrite)),
      part(story.rescue ? "Rescued by" : story.original ? "Kept by" : story.observed ? "Observed by" : "Said by", el("p", speaker(story), el("span.muted", ` ${minute(story.date)}`, story.session && `, session ${story.session}`))),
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
