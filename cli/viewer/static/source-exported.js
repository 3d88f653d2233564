"use strict";
// The data of an export, which is in the page itself. source-served.js has the same methods.

const source = (() => {
  const TIMELINE_PAGE = 40;
  const data = JSON.parse(byId("data").textContent);
  const absent = (what) => orThrow({ error: `${what} is not in this export.`, remedy: "handoff view" });

  const stories = new Map(groupsOf(Object.keys(data.stories ?? {}), (id) => id.slice(0, 8)));
  const idOf = (prefix) => (stories.get(prefix.slice(0, 8)) ?? [...stories.values()].flat()).find((id) => id.startsWith(prefix));

  // Only what a link changes in the address is judged, so that a mistyped address does not disable every link.
  function reaches(href) {
    const [to, here] = [route.read(href), route.read()];
    const holds = {
      event: idOf,
      doc: (name) => Object.hasOwn(data.documents ?? {}, name),
      key: (key) => Object.hasOwn(data.session_stories ?? {}, key),
      at: (at) => !(Number(at) < data.overview?.first || Number(at) > data.overview?.last),
    };
    return Object.entries(holds).every(([name, isHeld]) => !to.query[name] || to.query[name] === here.query[name] || isHeld(to.query[name]));
  }

  function matches(event, { by, type, since, until }) {
    return (!by || [event.actor, event.author].includes(by)) && (!type || event.type === type)
      && (!since || event.time >= since) && (!until || event.time.slice(0, until.length) <= until);
  }

  function versionAt(doc, at) {
    const versions = Object.hasOwn(data.documents, doc) ? data.documents[doc].versions : absent("That document");
    const index = versions.findLastIndex((version) => version.position <= at);
    const version = orThrow(versions[index] ?? absent("That moment"));
    return { ...version, index, lines: version.lines.map((line) => data.lines[line]) };
  }

  return {
    isExport: true,
    reaches,
    isEvent: (id) => stories.has(id.slice(0, 8)) && Boolean(idOf(id)),
    pulse: async () => ({ stamp: "export", checking: false, verdict: data.verdict }),
    overview: async () => orThrow(data).overview,
    checkpoint: async () => data.checkpoint,
    present: async () => orThrow(data.present),
    attention: async () => ({ ...orThrow(orThrow(data).attention), findings: orThrow(data.audit) }),
    tasks: async () => orThrow(data.tasks),
    session: async ({ key }) => (Object.hasOwn(data.session_stories, key) ? orThrow(data.session_stories[key]) : absent("That session")),
    documents: async ({ skip, kind }) => pageOf(Object.values(data.documents).filter(({ name }) => !kind || documentKind(name) === kind), skip),

    async sessions({ skip, by }) {
      const [recorded, observed] = [data.sessions, data.observed].map((all) => pageOf(all.map(orThrow).filter(({ key }) => !by || key.startsWith(`${by}/`)), skip));
      return { items: recorded.items, observed: observed.items, more: recorded.more || observed.more };
    },

    async timeline({ at, ...filters }) {
      const events = data.events.filter((event) => matches(event, filters));
      const past = events.filter((event) => event.position <= at).length;
      const end = Math.min(events.length, Math.max(past + TIMELINE_PAGE / 4, TIMELINE_PAGE));
      const start = Math.max(0, end - TIMELINE_PAGE);
      return {
        events: events.slice(start, end),
        earlier: events[start - 1]?.position,
        later: events[end]?.position,
        at: data.events[at - data.overview.first],
      };
    },

    async moment({ at, time }) {
      if (!time) return data.events[at - data.overview.first];
      if (!/^\d{4}-\d\d-\d\dT/.test(time)) orThrow({ error: `"${time}" is not a time.`, remedy: "give one such as 2026-03-04T16:40" });
      return data.events.findLast((event) => event.time.slice(0, time.length) <= time) ?? { ...data.events[0], is_early: true };
    },

    document: async ({ doc, at }) => versionAt(doc, at),

    async comparison({ doc, from, at }) {
      const [old, now] = [versionAt(doc, from), versionAt(doc, at)];
      const changes = old.index === now.index ? [] : now.changes[old.index];
      const [start, end] = [from, at].map((position) => data.events[position - data.overview.first].short_id);
      const error = "These moments are too far apart for an export this long. It can compare any moment with its start or its end.";
      if (!changes) orThrow({ error, remedy: `handoff diff ${start} ${end}` });
      return { path: now.path ?? old.path, before: old.lines, after: now.lines, changes };
    },

    async story({ event }) {
      const story = orThrow(data.stories[idOf(event)] ?? absent(`Event ${event.slice(0, 8)}`));
      return story.file?.lines ? { ...story, file: { ...story.file, lines: story.file.lines.map((line) => data.lines[line]) } } : story;
    },

    async search({ q, match, ...filters }) {
      const found = Object.values(data.stories).filter((story) => !story.error && matches(story, filters));
      return searchStories(found, q, data.stop_words).slice(0, LIST_PAGE);
    },
  };
})();
