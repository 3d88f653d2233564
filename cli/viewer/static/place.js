"use strict";
// Keeps the reader's place. Drawing again changes only the nodes that differ, so the browser keeps the scroll position,
// the selection and the focus. Controls that have listeners must be made once, since a new copy may never be shown.

const kindOf = (node) => `${node.nodeName}.${node.classList?.[0] ?? ""} ${node.dataset?.key ?? ""}`;
// Ways to know a node again, surest first: by all its text, by how that begins, and by its kind alone.
const LIKENESSES = [Infinity, 16, 0].map((length) => (node) => kindOf(node) + (node.dataset?.key ? "" : node.textContent.slice(0, length)));

// Of some [old, new] pairs of indexes in new order, the most that are in old order too.
function longestRun(pairs) {
  const ends = [];
  for (const pair of pairs) {
    const length = ends.findLastIndex((end) => end.pair[0] < pair[0]) + 1;
    ends[length] = { pair, previous: ends[length - 1] };
  }
  const run = [];
  for (let end = ends.at(-1); end; end = end.previous) run.push(end.pair);
  return run.reverse();
}

// For each wanted node, the old one that can stand for it without moving, if there is one.
function counterparts(old, wanted, [likeness, ...weaker] = LIKENESSES) {
  if (!likeness || !old.length || !wanted.length) return wanted.map(() => null);
  const alike = new Map(groupsOf(old.keys(), (index) => likeness(old[index])));
  const pairs = wanted.flatMap((node, index) => {
    const places = alike.get(likeness(node)) ?? [];
    // Until the last resort, a likeness that several nodes share proves nothing.
    return places.length === 1 || (places.length && !weaker.length) ? [[places.shift(), index]] : [];
  });
  let [from, start] = [0, 0];
  return [...longestRun(pairs), [old.length, wanted.length]].flatMap(([place, index]) => {
    const between = counterparts(old.slice(from, place), wanted.slice(start, index), weaker);
    [from, start] = [place + 1, index + 1];
    return [...between, ...old.slice(place, place + 1)];
  });
}

function patch(old, wanted) {
  if (old === wanted || old.isEqualNode(wanted)) return;
  if (old instanceof Text) return void (old.data = wanted.data);
  for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = wanted.style.cssText; // the page's policy forbids setting the attribute
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, [...wanted.childNodes]);
}

function patchChildren(parent, wanted) {
  const old = [...parent.childNodes];
  const found = counterparts(old, wanted);
  const kept = new Set(found);
  for (const node of old) if (!kept.has(node)) node.remove();
  let previous = null;
  for (const [index, node] of wanted.entries()) {
    if (found[index]) patch(found[index], node);
    else parent.insertBefore(node, previous ? previous.nextSibling : parent.firstChild);
    previous = found[index] ?? node;
  }
}

// What must stay still in a node: the selection or the focus if it is in sight, or else a document's first line in sight.
function heldIn(node) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && (selection.anchorNode instanceof Element ? selection.anchorNode : selection.anchorNode.parentElement);
  function isInSight(held) {
    const [box, frame] = [held, held.closest(".scroll")].map((each) => each?.getBoundingClientRect());
    return box.bottom > (frame?.top ?? 0) && box.top < (frame?.bottom ?? innerHeight);
  }
  const lines = node.querySelectorAll(".scroll .line:not(.blank)");
  return [selected, document.activeElement, ...lines].find((held) => held && node.contains(held) && !held.matches(".scroll") && isInSight(held));
}

// Browsers differ in what they hold still, and may choose another column than the one that the reader is using.
function refill(node, ...children) {
  const held = heldIn(node);
  const top = held?.getBoundingClientRect().top;
  patchChildren(node, nodesOf(children).flatMap(withIdLinks));
  const scroller = held?.isConnected && (held.closest(".scroll") ?? document.scrollingElement);
  if (scroller?.scrollTop) {
    const moved = held.getBoundingClientRect().top - top;
    if (Math.abs(moved) >= 1) scroller.scrollTop += moved;
  }
}

// Tells a drawing that the reader asked for from one that a new event caused. Gives what was opened, or null.
const takeArrival = (() => {
  let opened = "event";
  addEventListener("hashchange", ({ oldURL, detail }) => {
    const [before, now] = [route.read(new URL(oldURL ?? location.href).hash), route.read()];
    const isNew = (name) => now.query[name] && (before.view !== now.view || before.query[name] !== now.query[name]);
    opened = detail ?? (before.view === now.view ? ["doc", "event"] : ["event", "doc"]).find(isNew) ?? "moment";
  });
  // A link to the present address changes nothing, but whoever follows it still wants to see what it opens.
  addEventListener("click", ({ target }) => {
    const link = target.closest("a[href]");
    if (link?.href === location.href) dispatchEvent(new CustomEvent("hashchange", { detail: link.dataset.opens ?? "event" }));
  });
  return () => {
    const taken = opened;
    opened = null;
    return taken;
  };
})();
