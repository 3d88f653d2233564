"use strict";
// The timeline, the slider, and under them a document and a story. Its controls outlive each drawing.

const SLIDER_REST_MS = 110;
// How many of a page's events are at or before the one that it was asked for.
const CARDS_BEHIND = 30;

// Each event and each line's author is a Tab stop, so the keyboard needs a way past them.
function skipTo(name, find) {
  const button = el("button.button.skip", `Skip to the ${name}`);
  button.addEventListener("click", () => find()?.focus());
  return button;
}

function createHistoryView() {
  const earlier = el("a.button", "‹ Earlier");
  const later = el("a.button", "Later ›");
  const filters = filterBar(el("span.paging", earlier, later));
  const names = el("div.lane-names");
  const scroller = el("div.lanes", { id: "lanes", role: "group", "aria-label": "Events" });
  const notice = el("div");
  const slider = el("input", { id: "slider", type: "range", step: 1, "aria-label": "Moment" });
  const readout = el("p.readout", { id: "moment" });
  const now = el("a.button", "Now");
  const ends = el("p.ends");
  const goTo = dateField("Go to", (at) => ({ at, event: null, since: null, until: null }));
  const compareWith = dateField("Compare with", (from) => ({ from }));
  const documentNode = el("section.panel", { id: "document", "aria-label": "Document" });
  const storyNode = el("section.panel", { id: "story", "aria-label": "Story" });
  const legend = el("p.legend", [["handoff", "handoff to ACK"], ["dispute", "contradicts"], ["rollup", "rolled up"], ["routine", "routine"]]
    .map(([kind, words]) => el(`span.${kind}`, words)));
  const node = el(
    "div.history",
    skipTo("slider", () => slider),
    skipTo("document", () => documentNode.querySelector(".scroll")),
    skipTo("story", () => storyNode.querySelector(".scroll")),
    el("section.panel", { "aria-label": "Timeline" }, filters.node, notice, el("div.picture", names, scroller),
      el("div.time", readout, el("div.track", slider, ends), now, el("div.dates", goTo.node, compareWith.node, legend))),
    el("div.pair", documentNode, storyNode),
  );
  let shown = {};

  let resting = null;
  let hasMoved = false;

  // Browsers drop changes of address that come too fast, and the last of a drag must not be among them.
  function followSlider() {
    resting = hasMoved ? setTimeout(followSlider, SLIDER_REST_MS) : null;
    if (hasMoved) location.replace(route.changed({ at: slider.value === slider.max && !route.read().query.until ? null : slider.value, event: null }));
    hasMoved = false;
  }

  slider.addEventListener("input", () => {
    hasMoved = true;
    if (!resting) followSlider();
  });

  function showTimeline(page, at, chosen, overview, { notices, isRedraw }) {
    for (const [link, position] of [[earlier, page.earlier], [later, page.later]]) {
      link.hidden = !position;
      link.href = route.changed({ at: position, event: null });
    }
    const isEmpty = overview.total === 1;
    const further = page.earlier || page.later ? " near this moment. Try Earlier or Later." : ".";
    refill(
      notice,
      isEmpty && firstSteps(),
      !page.events.length && el("p.empty", `No event matches these filters${further}`),
      notices,
    );
    drawLanes(names, scroller, page.events, { at, chosen }, isRedraw);
    const words = `Event ${number(at)} of ${number(overview.total)}`;
    refill(readout, el("strong", second(page.at.time)), el("span.muted", words));
    slider.setAttribute("aria-valuetext", `${words}, ${second(page.at.time)}: ${page.at.summary}`);
  }

  function showPanel(panel, content, isSame) {
    if (!isSame) panel.querySelector(".scroll")?.remove();
    refill(panel, content);
  }

  // New events would push the oldest cards off the page, perhaps from under the reader. So those are asked for too.
  async function timelinePage(at, query, isRedraw) {
    const page = await source.timeline({ at, ...filtersOf(query) });
    const [first, held] = [page.events[0]?.position, isRedraw ? (shown.events ?? []) : []];
    if (!(held[0]?.position < first)) return page;
    const old = await source.timeline({ at: (held[CARDS_BEHIND - 1] ?? held.at(-1)).position, ...filtersOf(query) });
    const isJoined = old.events.at(-1)?.position >= first;
    return isJoined ? { ...page, earlier: old.earlier, events: [...old.events.filter((event) => event.position < first), ...page.events] } : page;
  }

  function revealChosenLine() {
    const [box, line] = [".scroll", ".chosen"].map((selector) => documentNode.querySelector(selector));
    if (line && (line.offsetTop < box.scrollTop || line.offsetTop + line.offsetHeight > box.scrollTop + box.clientHeight)) {
      const top = [...line.parentNode.children].find((row) => row.offsetTop >= line.offsetTop - box.clientHeight * 0.8);
      box.scrollTop = top.offsetTop;
    }
  }

  async function show(query, { overview, pulse }) {
    const opened = takeArrival();
    const isRedraw = !opened;
    const find = (asked) => findMoment(asked, overview).catch((fault) => ({ position: overview.last, time: overview.latest, fault }));
    const [moment, base] = await Promise.all([find(query.at ?? query.until), query.from && find(query.from)]);
    const [at, doc] = [moment.position, query.doc ?? "handshake"];
    goTo.show(query.at ?? query.until, moment);
    compareWith.show(query.from, base || moment);
    compareWith.node.hidden = !base;
    refill(ends, [overview.began, overview.latest].map((time) => el("span", minute(time))));
    filters.show(overview, query);
    Object.assign(slider, { min: overview.first, max: overview.last }, !hasMoved && { value: at });
    now.href = route.changed({ at: null, event: null, until: null });
    refill(now, source.isExport ? "End" : "Now");

    const page = await timelinePage(at, query, isRedraw).catch((error) => error);
    const event = query.event ?? ((isRedraw && shown.event) || page.at?.id);
    const story = event ? await source.story({ event }).catch((error) => error) : page;
    const lines = await (base ? comparisonPanel(doc, base, moment) : documentPanel(doc, moment, story.id)).catch(failure);
    if (page instanceof Error) {
      fill(notice, failure(page));
      [names, scroller].forEach((each) => fill(each));
    } else showTimeline(page, at, story.id, overview, { notices: momentNotices([moment, base]), isRedraw });
    showPanel(documentNode, lines, shown.doc === query.doc && shown.from === query.from);
    showPanel(storyNode, story instanceof Error ? failure(story) : storyPanel(story, pulse.verdict), shown.event === event);
    if (shown.event !== event) revealChosenLine();
    if (query[opened]) (opened === "doc" ? documentNode : storyNode).scrollIntoView({ block: "nearest" });
    shown = { doc: query.doc, from: query.from, event, events: page.events };
    node.dataset.at = at;
  }

  return { node, show };
}
