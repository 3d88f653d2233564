"use strict";
// Long lists: the filter above them, and their groups.

const mentions = (query, ...texts) => {
  const text = texts.filter(Boolean).join(" ").toLowerCase();
  return (query.filter ?? "").toLowerCase().split(/\s+/).every((word) => text.includes(word));
};
const concerns = (query, ...names) => !query.who || names.includes(query.who);
const isSifted = (query) => Boolean(query.filter || query.who);
const nothingToList = (query, ...words) => el("p.empty", isSifted(query) ? "Nothing here matches the filter." : words);
const counted = (count) => el("span.muted", ` ${number(count)}`);

// Gives [key, items] pairs, in the order of each key's first item.
function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...groups];
}

// Shows the first few, folds the next, and leaves the rest to `beyond`.
function folded(items, few, show, words, beyond) {
  const [first, next] = items.length > few + 1 ? [items.slice(0, few), items.slice(few, LIST_PAGE)] : [items, []];
  return [
    el("ul.rows", first.map(show)),
    next.length > 0 && el("details.more", el("summary", `${number(items.length - few)} more ${words}`),
      el("ul.rows", next.map(show)), items.length > LIST_PAGE && el("p", beyond)),
  ];
}

// A row of links, each of which sets one parameter of the address.
const choices = (name, query, titles) => el("p.choices", [["", "All"], ...titles].map(([value, title]) =>
  el("a.button", { href: route.changed({ [name]: value, skip: null }), "aria-current": value === (query[name] ?? "") && "true" }, title)));

// A view whose lists go by `who` and `filter` in the address. The fields outlive each drawing.
function siftedView(selector, draw) {
  const who = el("select", { "aria-label": "Who" });
  const words = el("input", { type: "search", "aria-label": "Filter", placeholder: "words, a file or an id" });
  const lists = el("div.sifted");
  let typing = null;
  function sift() {
    typing = null;
    if (words.isConnected) location.replace(route.changed({ who: who.value, filter: words.value, skip: null }));
  }
  who.addEventListener("change", sift);
  words.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(sift, 150);
  });
  return {
    node: el(selector, el("div.filters", el("label", "Who", who), el("label", "Filter", words)), lists),
    async show(query, context) {
      const agents = context.overview.agents.filter((name) => name !== "machine");
      const names = [...new Set(["", "operator", ...agents, "anyone", query.who ?? ""])];
      if (names.join() !== [...who.options].map((option) => option.value).join()) {
        fill(who, names.map((value) => el("option", { value }, value || "all")));
      }
      who.value = query.who ?? "";
      if (!typing) words.value = query.filter ?? "";
      refill(lists, await draw(query, context).catch(failure));
    },
  };
}
