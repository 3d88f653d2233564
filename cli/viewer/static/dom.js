"use strict";
// Every node is made here. A string only ever becomes a text node, never markup.

// Control and direction codes are spelled out, so that text cannot pass for other text.
const HIDDEN_CODES = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const visible = (text) => text.replace(HIDDEN_CODES, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);

const nodesOf = (children) => children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));

function fill(node, ...children) {
  node.replaceChildren(...nodesOf(children));
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false) node.setAttribute(name, value);
  }
  return node;
}

// el("p.note.wide", {title: "…"}, children…). The attributes may be left out.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (rest[0]?.constructor === Object) withAttributes(node, rest.shift());
  if (node.hasAttribute("href") && !source.reaches(node.getAttribute("href"))) {
    node.removeAttribute("href");
    node.title = "Not in this export";
  }
  return fill(node, rest);
}

function svg(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const minute = (time) => (time ? time.slice(0, 16).replace("T", " ") : "undated");
const second = (time) => `${time.slice(0, 19).replace("T", " ")} UTC`;

function failure(error) {
  return el("div.failure", el("p", error.message), error.remedy && el("p", "Next: ", el("code", error.remedy)));
}

// What a source throws for {error, remedy}.
function orThrow(answer) {
  if (answer?.error) throw Object.assign(new Error(answer.error), { remedy: answer.remedy });
  return answer;
}
