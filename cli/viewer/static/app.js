"use strict";
// Draws the view that the address names, and draws it again when the address, the events or the verdict change.

(() => {
  const POLL_MS = 1000;
  const TYPING_MS = 150;
  const REFRESH_MS = 60_000;
  const TABS = { now: "Now", timeline: "Timeline", documents: "Documents", audit: "Audit", tasks: "Tasks", sessions: "Sessions" };
  const views = new Map(Object.entries({
    now: createPresentView(),
    timeline: createHistoryView(),
    documents: listView(documentsView),
    audit: siftedView("section.panel.sheet", auditView),
    tasks: siftedView("section.panel.sheet", tasksView),
    sessions: listView(sessionsView),
    session: listView(sessionView),
    verdict: listView(verdictView),
    search: createSearchView(),
  }));
  const context = { overview: null, pulse: {}, attention: null };
  const words = byId("words");
  let fault = null;
  let isDrawing = false;
  let isOutdated = false;

  async function drawOnce() {
    const { view: asked, query } = route.read();
    const name = views.has(asked) ? asked : "now";
    refill(byId("tabs"), Object.entries(TABS).map(([tab, title]) =>
      el("a", { href: route.to(tab), "aria-current": tab === name && "page" }, title)));
    if (document.activeElement !== words) words.value = query.q ?? "";
    if (!context.overview && name !== "verdict") return fill(byId("view"), fault && el("section.panel", failure(fault)));
    const view = views.get(name);
    if (!view.node.isConnected) fill(byId("view"), view.node);
    return view.show(query, context);
  }

  // One drawing at a time, and only for the newest address: a dragged slider asks for no moment that it has passed.
  async function draw() {
    isOutdated = true;
    if (isDrawing) return;
    isDrawing = true;
    byId("view").setAttribute("aria-busy", "true");
    try {
      while (isOutdated) {
        isOutdated = false;
        await drawOnce();
      }
    } finally {
      isDrawing = false;
      byId("view").setAttribute("aria-busy", "false");
    }
  }

  async function readOverview() {
    try {
      [context.overview, fault] = [await source.overview(), null];
    } catch (error) {
      [context.overview, fault] = [null, error];
      return;
    }
    assignHues(context.overview.agents);
    fill(byId("project"), context.overview.name);
    document.title = `${visible(context.overview.name)} · Handoff Ledger`;
  }

  // The list grows with the ledger, so no other view waits for it, and a slow reading is not repeated at once.
  const listing = { isWanted: false, isBusy: false, time: 0 };
  async function readAttention() {
    listing.isWanted = true;
    if (listing.isBusy) return;
    listing.isBusy = true;
    while (listing.isWanted) {
      Object.assign(listing, { isWanted: false, time: Date.now() });
      context.attention = await source.attention().catch((error) => error);
      showVerdict(context);
      if (["now", "audit"].some((name) => views.get(name).node.isConnected)) draw();
      await new Promise((resolve) => setTimeout(resolve, Date.now() - listing.time));
    }
    listing.isBusy = false;
  }

  async function poll() {
    const before = context.pulse;
    const pulse = await source.pulse().catch(() => ({ ...before, lost: true }));
    // Every view keeps what it last drew, which may be text that has been erased.
    if (before.stamp && pulse.redactions !== before.redactions) return location.reload();
    const hasNews = pulse.stamp !== before.stamp;
    if (hasNews) await readOverview();
    context.pulse = pulse;
    if (JSON.stringify(pulse) !== JSON.stringify(before)) showVerdict(context);
    const hasChanged = hasNews || pulse.pins !== before.pins || pulse.verdict?.time !== before.verdict?.time;
    if (hasChanged) draw();
    // Time alone makes a claim stale, or a session silent.
    if (!pulse.lost && (hasChanged || Date.now() - listing.time > REFRESH_MS)) readAttention();
  }

  async function keepPolling() {
    if (!document.hidden || !context.pulse.stamp) await poll();
    if (!source.isExport) setTimeout(keepPolling, context.pulse.checking ? POLL_MS / 3 : POLL_MS);
  }

  let typing;
  function search() {
    clearTimeout(typing);
    if (route.read().view === "search") location.replace(route.changed({ q: words.value }));
    else location.hash = route.to("search", { q: words.value });
  }

  words.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(search, TYPING_MS);
  });
  byId("find").addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === words || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    words.focus();
    words.select();
  });
  document.addEventListener("visibilitychange", () => source.isExport || document.hidden || poll());
  addEventListener("hashchange", draw);
  addEventListener("resize", () => route.read().view === "timeline" && draw());
  keepPolling();
})();
