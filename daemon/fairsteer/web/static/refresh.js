// Fetches this page again and changes only what differs, so that scroll, focus and typing are kept.
"use strict";

const EVERY = 15000;
const PATIENCE = 30000;
let busy = false;
let heard = new Date();

function alike(old, fresh) {
  return old.nodeName === fresh.nodeName && old.id === fresh.id;
}

function patch(old, fresh) {
  if (old.nodeName === "FORM" || old.nodeName === "NOSCRIPT" || old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}

// A node that stays is never moved, since moving it would drop its focus.
function patchChildren(parent, wanted) {
  const ids = new Set(wanted.map((node) => node.id).filter(Boolean));
  let next = parent.firstChild;
  for (const fresh of wanted) {
    let match = next;
    while (match && !alike(match, fresh) && !ids.has(match.id)) match = match.nextSibling;
    if (!match || !alike(match, fresh)) {
      parent.insertBefore(fresh, next);
      continue;
    }
    while (next !== match) next = removed(next);
    next = match.nextSibling;
    patch(match, fresh);
  }
  while (next) next = removed(next);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function tell(problem) {
  const said = problem && `${problem} This page was last updated at ${heard.toLocaleTimeString()}, and keeps trying.`;
  const banner = document.getElementById("connection");
  if (banner.textContent !== said) banner.textContent = said;
}

function show(page) {
  const focused = document.activeElement;
  const target = focused.getAttribute("href");
  for (const id of ["head", "main", "foot"]) patch(document.getElementById(id), page.getElementById(id));
  document.title = page.title;
  // Rows that change places leave the focus on another row's link.
  if (target && document.activeElement.getAttribute("href") !== target) {
    [...document.links].find((link) => link.getAttribute("href") === target)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  if (busy || document.hidden) return;
  busy = true;
  try {
    // Not location.href, in which a user name and a password may stand.
    const address = location.origin + location.pathname + location.search;
    const answer = await fetch(address, { redirect: "manual", signal: AbortSignal.timeout(PATIENCE) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (answer.ok && page.getElementById("connection")) {
      show(page);
      heard = new Date();
      tell("");
    } else if (!document.getElementById("problem")) {
      const other = answer.status >= 500 ? "The server does not answer." : "Reload the page to sign in again.";
      tell(page.getElementById("problem")?.textContent ?? other);
    }
  } catch {
    tell("The server does not answer.");
  } finally {
    busy = false;
  }
}

setInterval(refresh, EVERY);
document.addEventListener("visibilitychange", refresh);
