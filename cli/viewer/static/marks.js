"use strict";
// How names, types and states look everywhere. Each has a word or a sign as well as a colour.

const HUES = 6;
const hues = new Map();

function assignHues(agents) {
  for (const name of agents) hueOf(name);
}

function hueOf(name) {
  if (!name || name === "machine" || name === "unknown") return "hue-none";
  if (name === "operator") return "hue-operator";
  if (!hues.has(name)) hues.set(name, `hue-${hues.size % HUES}`);
  return hues.get(name);
}

const nameTag = (name) => el(`span.name.${hueOf(name)}`, name ?? "unknown");

function speaker({ author, imported }) {
  if (!imported) return nameTag(author);
  return author ? ["imported, attributed to ", nameTag(author)] : "imported, author unknown";
}

const TONES = {
  good: ["✓", "verified", "confirmed", "complete", "completed", "done", "upheld", "filled"],
  bad: ["✕", "contradicted", "retracted", "overturned", "replaced", "rejected", "abandoned", "no effect", "declined", "stuck", "failed", "withdrawn"],
  busy: ["→", "taken"],
  warn: ["◷", "open", "waiting", "pending-ack", "gap", "partly verified", "in_progress"],
};
const WITHDRAWN = ["retracted", "replaced", "overturned", "rejected", "abandoned", "pruned", "merged", "no effect", "withdrawn"];
const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";
const signOf = (state) => TONES[toneOf(state)]?.[0];

function stateTag(state, words = state?.replace("_", " ")) {
  return state && el(`span.state.${toneOf(state)}`, signOf(state) && `${signOf(state)} `, words);
}

// A handoff goes by its stage, unless it is disputed.
const stateOf = ({ state, stage, shown_state: shown }) => (state === "contradicted" ? state : (stage ?? shown ?? state));
const standingWords = ({ state, shown_state: shown, ground }) => [shown ?? state, ground].filter(Boolean).join(": ");

// An entry's state never stands without its ground.
function standingTag(entry) {
  return [stateTag(stateOf(entry), entry.stage ? entry.shown_state : undefined), entry.ground && el("span.ground", " ", entry.ground)];
}

const when = (time) => el("span.muted.when", { title: time?.length > 16 && second(time) }, minute(time));

const flagTags = (flags) => flags.map((flag) => el("span.state.warn", "! ", flag));

function typeName(event) {
  if (event.rescue) return "overwrite rescued";
  if (event.original) return "original kept";
  if (event.type === "ack") return event.declined ? "ACK: declined" : "ACK";
  return event.type === "seam" ? "handoff" : event.type;
}

const storyLink = (id, ...children) => el("a", { href: route.story(id) }, children);
