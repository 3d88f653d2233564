"use strict";
// The verdict at the top of every view, and the view that gives all of it.

const VERDICTS = {
  intact: ["good", "✓", "Intact"],
  changed: ["warn", "!", "File changed"],
  broken: ["bad", "✕", "Broken"],
  unanchored: ["warn", "?", "Unanchored"],
  unknown: ["warn", "?", "Not verified"],
};

function remedyOf({ remedy }) {
  const [words, command] = (remedy ?? "").split(/ {2}(?=handoff )/);
  return remedy && el("p.remedy", words, " ", command && el("code", command));
}

function waitingLine(attention) {
  if (attention instanceof Error) return el("p.waiting", "What needs attention could not be listed. To see why: ", el("code", "handoff audit"));
  if (!attention?.count) return null;
  const { count, for_operator: yours } = attention;
  const words = `${plural(count, "thing")} ${count === 1 ? "needs" : "need"} attention`;
  return el("p.waiting", el("a", { href: route.to("now") }, words), ` ${yours ? number(yours) : "none"} for you, the operator`);
}

function overwriteLine({ id, path, time, count }) {
  const words = `${path} was overwritten, and restored ${minute(time)} UTC${count > 1 ? `: the latest of ${number(count)} overwrites in a week` : ""}. `;
  return el("p.undone", words, el("a", { href: route.to("timeline", { event: id.slice(0, 16) }) }, "See what it changed"));
}

// An intact ledger is green only once it is known that nothing waits.
function showVerdict({ pulse: { verdict, checking, lost }, overview, attention }) {
  let [tone, sign, word] = verdict ? VERDICTS[verdict.status] : ["plain", "…", "Verifying"];
  const waiting = verdict?.status !== "broken" && waitingLine(attention);
  const isIntact = tone === "good";
  if (isIntact && (waiting || !attention)) [tone, sign] = waiting ? ["warn", "!"] : ["plain", "…"];
  const headline = verdict?.headline.replace(/^(Intact:|The ledger is broken\.) /, "").replace("no generated file was changed", "the generated files match the ledger")
    ?? "Checking every signature. You can look around meanwhile.";
  const isPart = overview && overview.last - overview.first + 1 < overview.total;
  const facts = [
    verdict && `Verified ${second(verdict.time)}`,
    verdict && checking && "verifying again…",
    source.isExport && (isPart ? `export of events ${number(overview.first)}–${number(overview.last)}` : "exported copy"),
  ];
  const node = byId("verdict");
  node.className = lost ? "plain" : tone;
  refill(
    node,
    el("span.seal", { "aria-hidden": "true" }, lost ? "?" : sign),
    el(
      "div.said",
      isIntact && waiting,
      el(`p.${isIntact && waiting && !lost ? "second" : ""}`, el("strong", lost ? `Was: ${word}` : word), " ", headline),
      verdict && remedyOf(verdict),
      !isIntact && waiting,
      attention?.overwrite && overwriteLine(attention.overwrite),
      lost && el("p.remedy", "The viewer has stopped, so this is out of date. To start it: ", el("code", "handoff view")),
    ),
    el("p.when", facts.filter(Boolean).join(" · "), " ", el("a", { href: route.to("verdict") }, "Details")),
  );
}

function problemItem(problem) {
  const removed = problem.removed.map((entry) =>
    el("li", "− removed ", entry.event
      ? [nameTag(entry.author), ` ${entry.type} `, storyLink(entry.event, entry.text || entry.event.slice(0, 8))]
      : `${plural(entry.lines.length, "line")} of the document's own frame`));
  const added = problem.added.slice(0, 200).map((line) => el("li", "+ added, author unknown ", el("code", line)));
  return el("li", el("p", problem.message), el("ul.changes", removed, added));
}

async function verdictView(query, { pulse }) {
  const { verdict } = pulse;
  if (!verdict) return [el("h2", "Verdict"), el("p.empty", "The check is still running.")];
  const checkpoint = await source.checkpoint().catch(() => null);
  return [
    el("h2", "Verdict"),
    el("ul.rows", verdict.problems.map(problemItem), verdict.remarks.map((remark) => el("li", remark))),
    verdict.status === "broken" && el("p", `Events that can still be trusted: the first ${number(verdict.trusted)}.`),
    verdict.signers?.length > 0 && el("p", "Signers: ", verdict.signers.map((name) => [nameTag(name), " "])),
    el("h3", "Checkpoint"),
    checkpoint
      ? [el("p.muted", "The signed size and root hash of each chain. A ledger can later be checked against it."), el("pre", { id: "checkpoint" }, checkpoint)]
      : el("p.muted", "No checkpoint could be read."),
    source.isExport && el("p.muted", "This file reports a check made when it was exported. It does not check itself."),
  ];
}
