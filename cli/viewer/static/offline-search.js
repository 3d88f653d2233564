"use strict";
// Search in an export, which has no SQLite: a word matches in any case, less a common English ending.
// Events with every word come first, then those with the rarest of the words.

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

function textOf(story) {
  const { text: lead, ...fields } = story.body ?? {};
  const others = Object.entries(fields).filter(([name]) => ![...EVIDENCE_FIELDS, "sha256"].includes(name));
  const said = [lead, ...others.map(([, value]) => value), ...story.evidence.map((item) => item.text)];
  return said.filter(Boolean).map(plainValue).join(" · ").replace(/\s+/g, " ");
}

function searchStories(stories, words, stopWords) {
  const typed = words.split(/\s+/).map((word) => fold(word.replace(/^\p{P}+|\p{P}+$/gu, ""))).filter(Boolean);
  const terms = [...new Set(typed.map(stem))];
  const texts = stories.map(textOf);
  const foldedTexts = texts.map(fold);
  const pieces = typed.flatMap((word) => [word, ...word.split(/[^\p{L}\p{N}]+/u)]).filter((word) => word.length > 1);
  const keywords = [...new Set(pieces)].filter((word) => !stopWords.includes(word.replace(/['’].*/, ""))).map((word) => {
    const term = stem(word);
    // Part of a longer word is too little for a partial match.
    const whole = /^[a-z]+$/.test(term) && new RegExp(`(?<![a-z])${term}([a-z]?(ing|ed)|es|ly|s|e)?(?![a-z])`);
    const isIn = (text) => (whole ? whole.test(text) : text.includes(term));
    return { word, term, isIn, rarity: Math.log(1 + stories.length / (foldedTexts.filter(isIn).length || 1)) };
  });
  const hits = [];
  for (const [place, story] of terms.length ? stories.entries() : []) {
    const [text, folded] = [texts[place], foldedTexts[place]];
    const isNamed = (term) => term.length >= 4 && story.id.startsWith(term);
    const partial = !terms.every((term) => folded.includes(term) || isNamed(term));
    const held = keywords.filter(({ isIn }) => isIn(folded));
    if (partial && !held.length) continue;
    const sought = partial ? held.map(({ term }) => term) : terms;
    const found = sought.flatMap((term) => occurrences(folded, term)).sort((a, b) => a[0] - b[0]);
    const start = Math.max(0, (found[0]?.[0] ?? 0) - SNIPPET / 4);
    const snippet = text.slice(start, start + SNIPPET) || story.summary;
    const inPoints = (offset) => [...text.slice(start, offset)].length;
    const marks = found.filter(([, end]) => end <= start + SNIPPET).map((mark) => mark.map(inPoints));
    const score = partial ? held.reduce((sum, { rarity }) => sum + rarity, 0) : (found.length || 100) / (folded.length + 50);
    const why = `mentions ${held.slice(0, 3).map(({ word }) => word).join(", ")}`;
    hits.push({ ...story, snippet, marks, score, partial, why });
  }
  return hits.sort((a, b) => a.partial - b.partial || b.score - a.score || b.position - a.position);
}

function occurrences(text, term) {
  const found = [];
  for (let at = text.indexOf(term); at >= 0; at = text.indexOf(term, at + term.length)) {
    found.push([at, at + term.length + text.slice(at + term.length, at + term.length + 4).match(/^[a-z]*/)[0].length]);
  }
  return found;
}
