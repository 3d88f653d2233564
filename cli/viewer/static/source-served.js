"use strict";
// The data of the served page. source-exported.js has the same methods.

const source = { isExport: false };

for (const name of ["pulse", "overview", "timeline", "moment", "document", "comparison", "documents", "story", "sessions", "session", "audit", "tasks", "checkpoint", "search"]) {
  source[name] = async (query = {}) => {
    const response = await fetch(`/api/${name}?${route.encode(query)}`).catch(() => null);
    if (!response) return orThrow({ error: "The viewer has stopped.", remedy: "handoff view" });
    const fault = { error: `The viewer could not read this (${response.status}).`, remedy: "handoff verify" };
    return orThrow(await response.json().catch(() => fault));
  };
}
