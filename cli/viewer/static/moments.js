"use strict";
// Moments in the address. `at` and `from` each hold a position or a time, and a time means the last event up to it.

const isPosition = (text) => /^-?\d+$/.test(text);

// A day or a minute that ends a span is part of it.
const endOf = (time) => (/^\d{4}-\d\d-\d\d(T\d\d:\d\d)?$/.test(time) ? time + "T23:59:59.999".slice(time.length - 10) : time);

// Gives the `position`, `id` and `time` of an event. `is_early` is set if the time is before every event.
function findMoment(asked, { first, last }) {
  if (asked && !isPosition(asked)) return source.moment({ time: endOf(asked) });
  return source.moment({ at: asked ? Math.max(first, Math.min(Number(asked), last)) : last });
}

const momentName = ({ time, position }) => `${second(time)} (event ${number(position)})`;

// A field that puts a time in the address. It starts at the moment's own time, so changing the day alone is enough.
function dateField(label, changes) {
  const input = el("input", { type: "datetime-local", "aria-label": label, max: "9999-12-31T23:59" });
  input.addEventListener("change", () => input.value && location.replace(route.changed(changes(input.value))));
  return {
    node: el("label.date", label, input),
    show(asked, moment) {
      if (document.activeElement === input) return;
      input.value = (/^\d{4}-\d\d-\d\d/.test(asked) ? endOf(asked) : moment.time).slice(0, 16);
    },
  };
}

// What setting a filter's date does besides filtering: To moves the slider, and From the start of a comparison.
function movedBy(filter, value) {
  const { view, query } = route.read();
  if (view !== "timeline") return {};
  if (filter === "until") return { at: null, event: null };
  return filter === "since" && value && query.from ? { from: value } : {};
}

function momentNotices(moments) {
  return moments.filter((moment) => moment?.fault || moment?.is_early).map(({ fault, time }) =>
    (fault ? failure(fault) : el("p.empty", `That is before the first event here, so this is ${second(time)}.`)));
}
