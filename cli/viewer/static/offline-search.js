"use strict";
// Search in an export, which has no SQLite: every word must occur, in any case, less a common English ending.

const SNIPPET = 200;

// Lower case, with no accents. The length is kept, so that offsets into it hold for the original.
function fold(text) {
  return text.replace(/[^]/gu, (point) => {
    const plain = point.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
    return plain.length === point.length ? plain : point;
  });
}

function stem(word) {
  const short = word.replace(/(ing|ed|es|ly|s|e)$/, "").replace(/([^aeiouls])\1$/, "$1");
  return /^[a-z]+$/.test(word) && short.length >= 3 ? short : word;
}

function searchStories(stories, words) {
  const stems = words.split(/\s+/).map((word) => stem(fold(word.replace(/^\p{P}+|\p{P}+$/gu, ""))));
  const terms = [...new Set(stems)].filter(Boolean);
  const hits = [];
  for (const story of terms.length ? stories : []) {
    const { text: lead, ...fields } = story.body ?? {};
    const others = Object.entries(fields).filter(([name]) => ![...EVIDENCE_FIELDS, "sha256"].includes(name));
    const said = [lead, ...others.map(([, value]) => value), ...story.evidence.map((item) => item.text)];
    const text = said.filter(Boolean).map(plainValue).join(" · ").replace(/\s+/g, " ");
    const folded = fold(text);
    const isNamed = (term) => term.length >= 4 && story.id.startsWith(term);
    if (!terms.every((term) => folded.includes(term) || isNamed(term))) continue;
    const found = terms.flatMap((term) => occurrences(folded, term)).sort((a, b) => a[0] - b[0]);
    const start = Math.max(0, (found[0]?.[0] ?? 0) - SNIPPET / 4);
    const snippet = text.slice(start, start + SNIPPET) || story.summary;
    const inPoints = (offset) => [...text.slice(start, offset)].length;
    const marks = found.filter(([, end]) => end <= start + SNIPPET).map((mark) => mark.map(inPoints));
    hits.push({ ...story, snippet, marks, score: (found.length || 100) / (folded.length + 50) });
  }
  return hits.sort((a, b) => b.score - a.score || b.position - a.position);
}

function occurrences(text, term) {
  const found = [];
  for (let at = text.indexOf(term); at >= 0; at = text.indexOf(term, at + term.length)) {
    found.push([at, at + term.length + text.slice(at + term.length, at + term.length + 4).match(/^[a-z]*/)[0].length]);
  }
  return found;
}
