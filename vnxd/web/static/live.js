// Keeps a page up to date. When the server calls, the page is fetched again, and only what differs is changed.
"use strict";

const QUIET_MS = 10000;
const SETTLE_MS = 700;
const main = document.querySelector("main");
const content = document.getElementById("content");
const offline = document.getElementById("offline");
const otherTabs = new BroadcastChannel("changes");
let fetching = null;
let fetchedAt = Date.now();
let wanted = null;
let lastText = "";

// Whether a person has typed something into it that is not sent yet.
function hasDraft(node) {
  return [...(node.querySelectorAll?.("textarea") ?? [])].some((box) => box.value.trim());
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-disabled" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  if (old.nodeName !== "TEXTAREA") updateChildren(old, fresh);
}

// Children are matched by id, or else by their order.
function updateChildren(old, fresh) {
  const kind = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;
  const unused = new Map();
  for (const node of old.childNodes) {
    if (!unused.has(kind(node))) unused.set(kind(node), []);
    unused.get(kind(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [unused.get(kind(node))?.shift(), node]);
  const kept = new Set([...unused.values()].flat().filter((node) => !remove(node)));
  let place = old.firstChild;
  for (const [match, node] of pairs) {
    while (kept.has(place)) place = place.nextSibling;
    if (match && match === place) place = place.nextSibling;
    else if (match?.nodeType === Node.ELEMENT_NODE && match.contains(document.activeElement)) place = bringUp(match, place);
    else old.insertBefore(match ?? node, place);
    if (match) update(match, node);
  }
}

// Puts the focused node at `place` by moving those in between, and returns the next place.
function bringUp(focused, place) {
  const between = [];
  for (; place !== focused; place = place.nextSibling) between.push(place);
  focused.after(...between);
  return focused.nextSibling;
}

// Removes a node and returns true, unless that would lose a person's words.
function remove(node) {
  if (node.matches?.(".refusal")) return false;
  if (hasDraft(node)) {
    node.classList.add("gone");
    for (const button of node.querySelectorAll("button")) button.disabled = true;
    return false;
  }
  if (node.contains(document.activeElement)) main.focus({ preventScroll: true });
  node.remove();
  return true;
}

// An ask that has moved under a finger must not take the tap that was meant for another.
function holdMovedAsks(change) {
  const buttons = () => [...document.querySelectorAll(".ask button")];
  const before = new Map(buttons().map((button) => [button, button.getBoundingClientRect().top]));
  change();
  for (const button of before.size ? buttons() : []) {
    if (before.get(button) === button.getBoundingClientRect().top) continue;
    button.ariaDisabled = "true";
    setTimeout(() => (button.ariaDisabled = null), SETTLE_MS);
  }
}

async function fetchPage(shared) {
  const headers = { accept: "text/html", ...(shared && { "vnxd-round": "1" }) };
  const onlyFrame = content.dataset.live === "frame";
  const address = onlyFrame ? `/frame?tab=${content.dataset.tab}` : location.href;
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(30000) });
  const text = await response.text();
  if (response.status === 401 && !hasDraft(main)) return location.reload();
  if (text === lastText) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.getElementById("content") || (!response.ok && hasDraft(main))) throw new Error("that is no page");
  lastText = text;
  if (!onlyFrame) document.title = page.title;
  const parts = ["top", onlyFrame ? "standing" : "main"];
  holdMovedAsks(() => parts.forEach((id) => update(document.getElementById(id), page.getElementById(id))));
}

// Fetches the page, after any fetch that is under way. A `shared` one may be that of the server's last call.
function refresh(shared = false) {
  wanted = shared && wanted !== "own" ? "shared" : "own";
  fetching ??= (async () => {
    while (wanted) {
      const isShared = wanted === "shared";
      [wanted, fetchedAt] = [null, Date.now()];
      offline.hidden = await fetchPage(isShared).then(() => true, () => false);
    }
    fetching = null;
  })();
  return fetching;
}

// `news` has the dispatches with new receipts. It is null if anything may have changed, and false for a lost server.
function hear(news) {
  const [when, id] = content.dataset.live.split(" ");
  if (document.hidden) return;
  if (news === false) offline.hidden = false;
  else if (when !== "about" || !news || news.some((each) => each.startsWith(id)) || Date.now() > fetchedAt + QUIET_MS) refresh(true);
}

function listen(signal) {
  const tell = (news) => (otherTabs.postMessage(news), hear(news));
  let source;
  const connect = () => {
    if (signal.aborted) return;
    source = new EventSource("/changes");
    source.onopen = () => tell(null);
    source.onmessage = (event) => tell(JSON.parse(event.data));
    source.onerror = () => {
      if (signal.aborted) return;
      const refused = source.readyState === EventSource.CLOSED; // A browser tries again only after a lost connection.
      tell(refused ? null : false);
      if (refused) setTimeout(connect, 3000);
    };
  };
  connect();
  return new Promise((done) => signal.addEventListener("abort", () => done(source?.close())));
}

// A browser opens only six connections to a server, so one visible tab listens for all.
let listening = new AbortController();
function listenWhileVisible() {
  listening.abort();
  if (document.hidden) return;
  const { signal } = (listening = new AbortController());
  if (navigator.locks) navigator.locks.request("changes", { signal }, () => signal.aborted || listen(signal)).catch(() => {});
  else listen(signal);
}

otherTabs.onmessage = (event) => hear(event.data);
document.addEventListener("visibilitychange", () => (listenWhileVisible(), hear(null)));
addEventListener("beforeunload", () => listening.abort());
addEventListener("pageshow", listenWhileVisible);
