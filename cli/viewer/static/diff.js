"use strict";
// Draws a comparison. Its `changes` come from projections/documents/comparison.py, as those of `handoff diff` do.

const CONTEXT = 2;

function signedLines(before, after, changes) {
  const signed = (sign, lines) => lines.map((line) => [sign, line]);
  const kept = (start, end) => signed(" ", after.slice(start, end).filter(([text]) => text));
  return changes.flatMap(([oldStart, oldEnd, start, end], index) => [
    ...kept(changes[index - 1]?.[3] ?? 0, start),
    ...signed("−", before.slice(oldStart, oldEnd)),
    ...signed("+", after.slice(start, end)),
  ]).concat(kept(changes.at(-1)[3]));
}

function diffTable(before, after, changes, { unknownAuthor } = {}) {
  if (!changes.length) return el("p.empty", "No line differs.");
  const rows = signedLines(before, after, changes);
  const count = (wanted) => rows.filter(([sign]) => sign === wanted).length;
  const isNear = (index) => rows.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some(([sign]) => sign !== " ");
  return [
    el("p.tally", `${plural(count("−"), "line")} removed, ${number(count("+"))} added`),
    el("div.lines.diff", rows.map(([sign, line], index) => {
      if (!isNear(index)) return index > 0 && isNear(index - 1) && el("div.line.skipped", el("span.who"), el("span.text", "⋯"));
      const row = lineRow(line, { sign, orElse: sign === "+" && line[0] && unknownAuthor });
      if (sign !== " ") row.classList.add(sign === "+" ? "added" : "removed");
      return row;
    })),
  ];
}
