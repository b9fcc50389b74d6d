// Keeps a page up to date. It asks for its own address again, the server answers once the page
// would differ, and only the differences are applied. Everything else works without this file.

const VERSION = "RobotLab-Version";
const connection = document.getElementById("connection");
const personOf = (page) => page.getElementById("account").dataset.person;
let latest = null;

const pause = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));
const isField = (node) => ["INPUT", "SELECT", "TEXTAREA"].includes(node.nodeName);
const isSameKind = (old, fresh) => old.nodeName === fresh.nodeName && old.id === fresh.id;

// Whether removing this would lose a draft or the focus, or slide another question's button
// under the pointer or a finger.
function isInUse(node) {
  if (!node.id) return false;
  if (node.contains(document.activeElement)) return true;
  const fields = node.querySelectorAll("textarea, [data-draft]");
  if ([...fields].some((field) => field.value)) return true;
  const inputs = node.querySelectorAll("details[open] input");
  if ([...inputs].some((input) => input.value !== input.defaultValue)) return true;
  if (!node.matches(".question") || document.hidden) return false;
  if (matchMedia("(any-pointer: coarse)").matches) {
    // Nothing tells where a finger is about to land.
    return Boolean(document.querySelector(`#${node.id} ~ .question:not(.gone)`));
  }
  return node.parentNode.matches(":hover");
}

// A button that a change has moved takes no tap for a moment, like one that has just come.
function guardingButtons(change) {
  const placeOf = (button) => JSON.stringify(button.getBoundingClientRect());
  const buttons = [...document.querySelectorAll(".answers button")];
  const before = buttons.map(placeOf);
  change();
  const moved = buttons.filter((button, n) => placeOf(button) !== before[n]);
  for (const button of moved) {
    button.animate({ pointerEvents: ["none", "none"], opacity: [0.6, 0.6] }, 1000);
  }
}

function retire(node) {
  if (!isInUse(node)) return node.remove();
  node.classList.add("gone");
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // "once" tells a second click on this page from a first one on the next.
  if (isField(old) && (old.type !== "hidden" || old.name === "once")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// A node that stays is never moved, since moving it would take the focus away.
function patchChildren(parent, freshParent) {
  const wanted = significant(freshParent);
  const ids = new Set(wanted.map((node) => node.id));
  const left = [];
  for (const node of significant(parent)) {
    if (node.id && !ids.has(node.id)) retire(node);
    else left.push(node);
  }
  for (const fresh of wanted) {
    const index = left.findIndex((old, n) => (fresh.id || n === 0) && isSameKind(old, fresh));
    if (index < 0) {
      parent.insertBefore(document.importNode(fresh, true), left[0] ?? null);
      continue;
    }
    for (const skipped of left.splice(0, index)) skipped.remove();
    patch(left.shift(), fresh);
  }
  for (const node of left) node.remove();
}

// The white space between blocks would get in the way of matching them up.
function significant(parent) {
  const isLayout = (node) => node.nodeName === "#text" && /^\s*\n\s*$/.test(node.nodeValue);
  return [...parent.childNodes].filter((node) => !isLayout(node));
}

function show() {
  for (const button of document.querySelectorAll(":disabled")) button.disabled = false;
  document.title = latest.title;
  for (const region of document.querySelectorAll("[data-live]")) {
    patch(region, latest.getElementById(region.id));
  }
  // Signing in again has changed the token, which forms outside those regions need too.
  const { value } = latest.querySelector("[name=csrf]");
  for (const field of document.querySelectorAll("[name=csrf]")) field.value = value;
}

// The page keeps the token of its own session, so the server would refuse its forms as well.
function freeze() {
  for (const button of document.querySelectorAll("form button")) button.disabled = true;
  report(
    `${personOf(latest)} has signed in on this browser, so nothing can be sent from ` +
      `${personOf(document)}'s page. Reload it to go on as ${personOf(latest)}.`,
  );
}

function report(problem) {
  connection.textContent = problem;
  connection.hidden = !problem;
}

async function follow() {
  let version = "none";
  for (;;) {
    // A browser has few connections to a host, so tabs in the background do not hold one.
    while (document.hidden) await pause(0.5);
    try {
      const response = await fetch(location.href, {
        // Otherwise Chromium makes a reload, or a second tab, wait for this request to end.
        cache: "no-store",
        headers: { [VERSION]: version },
        signal: AbortSignal.timeout(45_000),
      });
      if (response.headers.has(VERSION)) {
        latest = new DOMParser().parseFromString(await response.text(), "text/html");
        version = response.headers.get(VERSION);
        if (personOf(latest) === personOf(document)) guardingButtons(show);
        else freeze();
      } else if (response.status !== 204) {
        throw new Error("Refused", { cause: response.status });
      }
      if (!latest || personOf(latest) === personOf(document)) report("");
      await pause(0.3);
    } catch (error) {
      report(
        error.cause === 403
          ? "Your session has ended, so this page is out of date. For a new link: /robotlab console"
          : "The server cannot be reached, so this page may be out of date. Trying again.",
      );
      version = "none";
      await pause(2);
    }
  }
}

// So that a reload asks for the page, and does not send a refused form again.
history.replaceState(null, "", location.href);
setInterval(() => guardingButtons(() => document.querySelectorAll(".gone").forEach(retire)), 2000);
if (!document.querySelector("[data-still]")) follow();
