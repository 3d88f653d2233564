"use strict";
// The timeline's picture: a lane for each agent, with events in replay order. Gaps do not measure time.

const LANE = 84;
const CARD = 72;
const DOT = 12;
const MARGIN = 14;
const BAND = 24;
const CARD_WIDTHS = [168, 156, 144, 136, 128, 122, 116, 110];
const ROUTINE = new Set(["init", "chain", "enrol", "agent", "read", "capture", "completion", "session-start", "session-end"]);

const laneOf = (event) => event.author ?? "unknown";
const isRoutine = (event) => ROUTINE.has(event.type);

function laneNames(events) {
  const rank = (name) => (name === "operator" ? 0 : name === "machine" ? 2 : 1);
  return [...new Set(events.map(laneOf))].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

// Each event starts to the right of the one before. Cards in different lanes may overlap in time, which saves room.
function placeEvents(events, lanes, cardWidth) {
  const boxes = new Map();
  const free = new Map();
  let next = MARGIN;
  for (const event of events) {
    const [lane, isDot] = [laneOf(event), isRoutine(event)];
    const answered = event.type === "ack" && boxes.get(event.links[0]?.id);
    const x = Math.max(next, free.get(lane) ?? 0, answered ? answered.x + answered.width - 10 : 0);
    const [width, height] = isDot ? [DOT, DOT] : [cardWidth, CARD];
    boxes.set(event.id, { lane, x, y: lanes.indexOf(lane) * LANE + (LANE - height) / 2, width, height });
    free.set(lane, x + width + (isDot ? 3 : 8));
    // The arrow to an ACK needs room in the handoff's lane.
    if (answered) free.set(answered.lane, Math.max(free.get(answered.lane), x + width / 2 + 10));
    next = x + (isDot ? 10 : 26);
  }
  return { boxes, width: Math.max(0, ...free.values()) + MARGIN };
}

// A doubt outranks a tick.
function cardSign(event) {
  const state = stateOf(event);
  const isDoubted = event.flags.length > 0 && toneOf(state) !== "bad";
  return isDoubted ? el("span.sign.warn", "!") : el(`span.sign.${toneOf(state)}`, signOf(state));
}

function eventNode(event, box, { at, chosen }) {
  const facts = [laneOf(event), typeName(event), minute(event.date), standingWords(event), ...event.flags];
  const label = `${facts.filter(Boolean).join(", ")}: ${event.summary || event.text}`;
  const standing = event.stage ? event.shown_state : event.ground;
  const alarm = event.rescue || ["contradiction", "unreadable"].includes(event.type);
  const node = el(
    `a.event.${isRoutine(event) ? "dot" : "card"}.${hueOf(event.author)}`,
    { href: route.changed({ at: event.position, event: event.id.slice(0, 16) }), title: label, "aria-label": label, "data-key": event.id },
    !isRoutine(event) && [
      el("span.kind", el("span.label", event.imported && "imported ", typeName(event)), !alarm && cardSign(event)),
      el(`span.gist.${standing ? "short" : ""}`, event.text),
      standing && el(`span.standing.${toneOf(stateOf(event))}`, standing),
      el("span.when", minute(event.date)),
    ],
  );
  node.classList.toggle("future", event.position > at);
  node.classList.toggle("alarm", alarm);
  node.classList.toggle("withdrawn", WITHDRAWN.includes(stateOf(event)));
  node.classList.toggle("chosen", event.id === chosen);
  if (event.position === at) node.setAttribute("aria-current", "step");
  Object.assign(node.style, { left: `${box.x}px`, top: `${box.y}px`, width: `${box.width}px`, height: `${box.height}px` });
  return node;
}

const middle = (box) => [box.x + box.width / 2, box.y + box.height / 2];

function arrow(kind, path, isFuture) {
  return svg("path", { d: path, class: `link ${kind}${isFuture ? " future" : ""}`, "marker-end": `url(#head-${kind})` });
}

// From the seam's top or bottom into the ACK's left side, which is reached past any dots before it.
function handoffPath(seam, ack) {
  const [ackX, ackY] = middle(ack);
  if (!seam) return `M0,${ack.y - 4} H${ack.x - 14} Q${ack.x - 8},${ack.y + 8} ${ack.x - 2},${ack.y + 8}`;
  const [x, y] = middle(seam);
  if (y === ackY) return `M${x},${seam.y} C${x},${seam.y - 10} ${ackX},${ack.y - 12} ${ackX},${ack.y - 1}`;
  const [startX, endY] = [seam.x + seam.width, ackY > y ? ack.y - 2 : ack.y + ack.height + 2];
  return `M${startX},${y - 12} Q${ackX},${y - 12} ${ackX},${endY}`;
}

// Straight, where one card is over the other. Else out by the side away from the claim, and back between two lanes.
function disputePath(from, claim) {
  const shared = claim ? claim.x + claim.width - from.x : 0;
  if (shared > 12) {
    const [start, end] = claim.y < from.y ? [from.y, claim.y + claim.height + 1] : [from.y + from.height, claim.y - 1];
    return `M${from.x + shared / 2},${start} V${end}`;
  }
  const x = middle(from)[0];
  const away = claim && claim.y > from.y ? -1 : 1;
  const startY = away > 0 ? from.y + from.height : from.y;
  const gap = startY + (away * (LANE - CARD)) / 2;
  const out = `M${x},${startY} Q${x},${gap} ${x - 8},${gap}`;
  if (!claim) return `${out} H2`;
  const claimX = middle(claim)[0];
  const endY = away > 0 ? claim.y + claim.height + 2 : claim.y - 2;
  return `${out} H${claimX + 6} Q${claimX},${gap} ${claimX},${gap - away * 4} V${endY}`;
}

function rollupSpan(event, boxes, y, isFuture) {
  const own = boxes.get(event.id);
  const covered = event.links.map((link) => boxes.get(link.id)).map((box) => (box ? box.x + 12 : 0));
  const [start, end] = [Math.min(...covered), own.x + 12];
  const ticks = covered.filter(Boolean).map((x) => `M${x},${y - 6} V${y}`).join(" ");
  return svg(
    "g",
    { class: `link rollup${isFuture ? " future" : ""}` },
    svg("rect", { x: start, y, width: Math.max(0, end - start), height: 17 }),
    svg("path", { d: `M${start},${y} H${end} V${own.y + own.height} ${ticks}` }),
    svg("text", { x: (start + end) / 2, y: y + 12, "text-anchor": "middle" }, `rolled up: ${event.text.slice(0, 40)}`),
  );
}

function linkNodes(events, boxes, at, bandY) {
  return events.filter((event) => event.links.length).map((event) => {
    const [own, other, isFuture] = [boxes.get(event.id), boxes.get(event.links[0].id), event.position > at];
    if (event.type === "ack") return arrow("handoff", handoffPath(other, own), isFuture);
    if (event.type === "contradiction") return arrow("dispute", disputePath(own, other), isFuture);
    return event.type === "rollup" && rollupSpan(event, boxes, bandY, isFuture);
  });
}

function arrowHead(kind) {
  const shape = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse" };
  return svg("marker", { id: `head-${kind}`, orient: "auto", ...shape }, svg("path", { d: "M0,0 L8,4 L0,8 z", class: `head ${kind}` }));
}

// With `isRedraw`, the cards keep their width, and those in sight stay where they are.
function drawLanes(names, scroller, events, marks, isRedraw) {
  const lanes = laneNames(events);
  refill(names, lanes.map((name) => el("div.lane-name", nameTag(name))));
  const room = scroller.clientWidth;
  const drawn = isRedraw && scroller.firstChild?.dataset.room === String(room) && scroller.firstChild.dataset;
  const fitting = () => CARD_WIDTHS.find((each) => placeEvents(events, lanes, each).width <= room) ?? CARD_WIDTHS.at(-3);
  const cardWidth = drawn ? Number(drawn.cardWidth) : fitting();
  const { boxes, width } = placeEvents(events, lanes, cardWidth);
  const hasRollup = events.some((event) => event.type === "rollup" && event.links.length);
  const height = lanes.length * LANE + (hasRollup ? BAND : 0);
  const current = events.find((event) => event.id === marks.chosen) ?? events.findLast((event) => event.position <= marks.at);
  const nowX = current ? boxes.get(current.id).x : 0;
  const next = events.find((event) => event.position > marks.at);
  const futureX = next && boxes.get(next.id).x - 3;
  const canvas = el(
    "div.canvas",
    { "data-room": room, "data-card-width": cardWidth },
    lanes.map(() => el("div.lane")),
    svg("svg", { width: Math.max(width, room), height, "aria-hidden": "true" }, ["handoff", "dispute"].map(arrowHead),
      futureX && svg("rect", { class: "ahead", x: futureX, width: Math.max(width, room) - futureX, height }),
      futureX && svg("path", { class: "playhead", d: `M${futureX},0 V${height}` }),
      linkNodes(events, boxes, marks.at, lanes.length * LANE + 1)),
    events.map((event) => eventNode(event, boxes.get(event.id), marks)),
  );
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const scrolled = scroller.scrollLeft;
  const inSight = drawn && [...scroller.querySelectorAll(".event")].find((node) => node.offsetLeft >= scrolled && boxes.has(node.dataset.key));
  const held = inSight && scrolled + boxes.get(inSight.dataset.key).x - inSight.offsetLeft;
  refill(scroller, canvas);
  const isInSight = nowX >= scrolled && nowX + CARD_WIDTHS.at(-3) <= scrolled + room;
  scroller.scrollLeft = inSight ? held : isInSight ? scrolled : nowX + CARD_WIDTHS.at(-3) / 2 - room / 2;
}
