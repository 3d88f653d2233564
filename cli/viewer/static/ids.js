"use strict";
// Makes a link of each event's id in any text. The source says which they are, since a commit's hash looks the same.

const SHORT_ID = /\b([0-9a-f]{8,12})\b/g;

// Gives the nodes that take this one's place.
function withIdLinks(node) {
  if (node instanceof Text) {
    const parts = node.data.split(SHORT_ID);
    const isId = (text, index) => index % 2 === 1 && source.isEvent(text);
    return parts.some(isId) ? nodesOf(parts.map((text, index) => (isId(text, index) ? el("a.id", { href: route.story(text) }, text) : text))) : [node];
  }
  if (node instanceof HTMLElement && !node.matches("a, button, select, summary, #checkpoint, .note")) {
    for (const child of [...node.childNodes]) {
      const linked = withIdLinks(child);
      if (linked[0] !== child) child.replaceWith(...linked);
    }
  }
  return [node];
}
