"use strict";
// The data of the served page. source-exported.js has the same methods.

const knownIds = new Map();
const source = { isExport: false, reaches: () => true, isEvent: (id) => knownIds.get(id) };

// Asks which of the words in an answer that look like ids are events.
async function learnIds(answer) {
  const MOST_IN_A_REQUEST = 500;
  const words = JSON.stringify(answer).replace(/\\(u....|.)/g, " ").match(SHORT_ID);
  const unknown = [...new Set(words)].filter((word) => !knownIds.has(word));
  while (unknown.length) {
    const asked = unknown.splice(0, MOST_IN_A_REQUEST);
    const found = await fetch(`/api/ids?of=${asked.join("+")}`).then((response) => response.json()).catch(() => null);
    if (Array.isArray(found)) for (const word of asked) knownIds.set(word, found.includes(word));
  }
  return answer;
}

for (const name of ["pulse", "overview", "present", "attention", "timeline", "moment", "document", "comparison", "documents", "story", "sessions", "session", "tasks", "checkpoint", "search"]) {
  source[name] = async (query = {}) => {
    const response = await fetch(`/api/${name}?${route.encode(query)}`).catch(() => null);
    if (!response) return orThrow({ error: "The viewer has stopped.", remedy: "handoff view" });
    const fault = { error: `The viewer could not read this (${response.status}).`, remedy: "handoff verify" };
    return learnIds(orThrow(await response.json().catch(() => fault)));
  };
}
