"use strict";
// Search results. Each hit shows its state, so that a withdrawn or disputed claim cannot pass for a true one.

// As in projections/ranking/hits.py. An export has no server to refuse a query, and a huge one would not fit in a request.
const MOST_QUERY_CHARACTERS = 2000;

// The offsets count code points, as Python does.
function marked(snippet, marks) {
  const points = [...snippet];
  const parts = [];
  let done = 0;
  for (const [start, end] of marks) {
    if (end <= done) continue;
    parts.push(points.slice(done, start).join(""), el("mark", points.slice(Math.max(start, done), end).join("")));
    done = end;
  }
  return [parts, points.slice(done).join("")];
}

function hitItem(hit) {
  const link = (text) => (hit.observed ? sessionLink(hit.observed, text) : hit.id ? storyLink(hit.id, text) : text);
  return el(
    "li.hit",
    el("p", standingTag({ ...hit, state: hit.state ?? "recorded" }), " ", link(marked(hit.snippet, hit.marks)), " ", flagTags(hit.flags)),
    el("p.muted", speaker(hit), ` ${typeName(hit)}`, hit.observed && ` of ${hit.observed}`, ` · ${minute(hit.date)} · ${hit.short_id}`, hit.partial && ` · ${hit.why}`),
  );
}

function createSearchView() {
  const filters = filterBar();
  const results = el("div", { id: "hits" });
  async function find(query) {
    if (!query.q?.trim()) return el("p.empty", "Type words, a path or an id in the search box.");
    if ([...query.q].length > MOST_QUERY_CHARACTERS) {
      orThrow({ error: `A search takes at most ${number(MOST_QUERY_CHARACTERS)} characters.`, remedy: "search for a few distinctive words" });
    }
    const hits = await source.search({ q: query.q, match: "any", ...filtersOf(query) });
    const list = (some) => el("ul.rows", some.map(hitItem));
    const [whole, partial] = [hits.filter((hit) => !hit.partial), hits.filter((hit) => hit.partial)];
    const count = hits.length < LIST_PAGE ? plural(hits.length, "hit") : `The best ${LIST_PAGE} hits`;
    return [el("h2", `${count} for “${query.q}”`), list(whole), partial.length ? [el("h3", "Partial matches"), list(partial)] : []];
  }
  return {
    node: el("section.panel.sheet", filters.node, results),
    async show(query, { overview }) {
      filters.show(overview, query);
      refill(results, await find(query).catch(failure));
    },
  };
}
