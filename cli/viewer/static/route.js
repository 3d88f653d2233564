"use strict";
// All that a view shows is in the address: #/view?name=value. Links are made only here, so each stays on this page.

const route = {
  read(hash = location.hash) {
    const [, view, query] = hash.match(/^#?\/?([^?]*)\??(.*)$/s);
    return { view: view || (query ? "timeline" : "now"), query: Object.fromEntries(new URLSearchParams(query)) };
  },
  encode(query) {
    const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
    return new URLSearchParams(given).toString();
  },
  to(view, query = {}) {
    const encoded = route.encode(query);
    return `#/${view}${encoded && "?"}${encoded}`;
  },
  changed(changes) {
    const { view, query } = route.read();
    return route.to(view, { ...query, ...changes });
  },
  // On the timeline, opening a story keeps the moment and the filters.
  story(id) {
    const event = id.slice(0, 16);
    return route.read().view === "timeline" ? route.changed({ event }) : route.to("timeline", { event });
  },
};

// The filters of the timeline and of search.
function filterBar(...more) {
  const controls = {
    by: el("select"),
    type: el("select"),
    since: el("input", { type: "datetime-local" }),
    until: el("input", { type: "datetime-local" }),
  };
  const labels = { by: "Agent", type: "Type", since: "From (UTC)", until: "To" };
  const fields = Object.entries(controls).map(([name, control]) => {
    control.setAttribute("aria-label", labels[name]);
    control.addEventListener("change", () => {
      const value = name === "until" ? endOf(control.value) : control.value;
      location.hash = route.changed({ [name]: value, ...movedBy(name, value) });
    });
    return el("label", labels[name], control);
  });
  const clear = el("a", "Clear");
  return {
    node: el("div.filters", fields, clear, more),
    show(overview, query) {
      for (const [name, known] of [["by", overview.agents], ["type", overview.types]]) {
        const values = [...new Set(["", ...known, query[name] ?? ""])];
        if (values.join() !== [...controls[name].options].map((option) => option.value).join()) {
          fill(controls[name], values.map((value) => el("option", { value }, value || "all")));
        }
      }
      for (const [name, control] of Object.entries(controls)) {
        const value = control.type === "datetime-local" ? (query[name] ?? "").slice(0, 16) : (query[name] ?? "");
        if (control.value !== value) control.value = value;
      }
      clear.hidden = !Object.keys(controls).some((name) => query[name]);
      clear.href = route.changed({ by: null, type: null, since: null, until: null });
    },
  };
}

const filtersOf = ({ by, type, since, until }) => ({ by, type, since, until });
