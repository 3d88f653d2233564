"use strict";
// A document as it stood, with each line's author in the margin. The Markdown is shown as text, never rendered.

const ATTRIBUTION = /^(.*) (\[[^[\]|]+ \| [^[\]|]+ \| [^[\]|]+\] `[0-9a-f]{8}`)$/s;

function lineRow([text, author, event], { sign, orElse, chosen } = {}) {
  const [, words, attribution] = text.match(ATTRIBUTION) ?? [null, text];
  const kind = !text ? "blank" : /^#{1,6} /.test(text) ? "heading" : event ? "" : "frame";
  // The margin has no room for "imported, attributed to codex". The star says that codex did not sign the line.
  const name = author?.split(" ").at(-1);
  // Long names often differ only at the end.
  const short = name?.length > 11 ? `${name.slice(0, 6)}…${name.slice(-4)}` : name;
  const label = name === author ? short : `${short}*`;
  const who = event ? el("a.who", { href: route.story(event), title: author, "aria-label": author }, label) : el("span.who", orElse);
  return el(
    `div.line.${kind}.${event ? hueOf(name) : ""}.${event && event === chosen ? "chosen" : ""}`,
    who,
    sign && el("span.sign", sign),
    el("span.text", words, attribution && el("span.attribution", " ", attribution)),
  );
}

// An empty section takes one row, so that more of what agents wrote is in sight.
function lineRows(lines, chosen) {
  const rows = [];
  for (const [index, line] of lines.entries()) {
    const heading = line[0] === "None." && !line[2] && rows[index - 2];
    const isFolded = heading && heading.classList.contains("heading");
    if (isFolded) {
      heading.lastChild.append(el("span.muted", "  None."));
      rows[index - 1] = null;
    }
    rows.push(isFolded ? null : lineRow(line, { chosen }));
  }
  return rows;
}

function documentFrame(path, when, button, content) {
  return [
    el("header", el("h2", path), el("span.muted", when), button),
    el("div.scroll", { tabindex: 0, role: "group", "aria-label": "Lines" }, content),
  ];
}

const compareButton = (words, from) => el("a.button", { href: route.changed({ from }), "data-key": "compare" }, words);

async function documentPanel(doc, moment, chosen) {
  const { path, lines } = await source.document({ doc, at: moment.position });
  const content = path ? el("div.lines", lineRows(lines, chosen)) : el("p.empty", "This document did not exist yet. Move the slider forward.");
  return documentFrame(path ?? doc, `as of ${momentName(moment)}`, compareButton("Compare from here", moment.position), content);
}

async function comparisonPanel(doc, ...moments) {
  const [old, now] = moments.sort((a, b) => a.position - b.position);
  const found = await source.comparison({ doc, from: old.position, at: now.position }).catch((error) => error);
  let content = el("p.empty", "Now move the slider to the other moment, or go to a date.");
  if (found instanceof Error) content = failure(found);
  else if (old.position !== now.position) content = diffTable(found.before, found.after, found.changes);
  return documentFrame(found.path ?? doc, `${momentName(old)} → ${momentName(now)}`, compareButton("Stop comparing", null), content);
}
