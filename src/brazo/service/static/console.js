// Shows the view that the address names, keeps it fresh, and sends its forms.
import { bodyOf } from "./forms.js";
import { Refusal, request } from "./requests.js";

const $ = (selector) => document.querySelector(selector);
const RETRY_MS = 2000;
const written = new WeakMap(); // each section's HTML, as the server last wrote it
let visit = 0; // a reply that belongs to an earlier visit is dropped
let timer, shownAt;

function say(element, words) {
  if (element.textContent !== words) element.textContent = words;
  element.hidden = !words;
}

function isBeingRead(section) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.containsNode(section, true);
  return selected || section.querySelector("dialog[open], input:focus");
}

// The server's templates have escaped every name. Only the sections that changed are replaced.
function show(html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  for (const blank of fresh.querySelectorAll("[data-address]")) {
    blank.replaceWith(new URL(".", location).href);
  }
  const focused = document.activeElement.id;
  for (const section of [...fresh.children]) {
    const old = document.getElementById(section.id);
    written.set(section, section.outerHTML);
    if (!old) $("#view").append(section);
    else if (written.get(old) !== section.outerHTML && !isBeingRead(old)) old.replaceWith(section);
  }
  document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = `${$("#view h1").textContent} · Brazo`;
}

async function refresh() {
  const mine = ++visit;
  let wait = RETRY_MS;
  clearTimeout(timer);
  try {
    const html = await request(`console/${location.hash.match(/^#\/(.+)/)?.[1] ?? "overview"}`);
    if (mine !== visit) return;
    show(html);
    markTrouble("");
    shownAt = new Date();
    wait = 1000 * $("#view [data-refresh]")?.dataset.refresh;
  } catch (error) {
    if (mine !== visit) return;
    if (error.status === 401) return signOut("That token is not right.");
    if (error.status === 403 && !shownAt) return signOut(error.message);
    if (error.status === 404) $("#view").replaceChildren();
    const stale = $("#view").hasChildNodes() && shownAt;
    const age = stale ? ` These figures are from ${shownAt.toLocaleTimeString()}.` : "";
    markTrouble(error.message + age + (error.status ? "" : " Trying again…"));
  }
  if (wait) timer = setTimeout(() => document.hidden || refresh(), wait);
}

function markTrouble(words) {
  say($("#trouble"), words);
  $("#view").classList.toggle("stale", Boolean(words) && $("#view").hasChildNodes());
}

// Nothing of the last view stays, so no figure or button can be taken for the new one's.
function open() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.token = given; // a fragment reaches no server's log; keep it out of the history too
    history.replaceState(null, "", location.pathname);
  }
  visit++;
  clearTimeout(timer);
  $("#view").replaceChildren();
  $("#done").textContent = "";
  markTrouble("");
  $("#sign-in").hidden = Boolean(sessionStorage.token);
  $("#sign-out").hidden = !sessionStorage.token;
  if (sessionStorage.token) refresh();
}

function signOut(why = "") {
  delete sessionStorage.token;
  shownAt = undefined;
  document.title = "Brazo";
  open();
  markTrouble(why);
}

function signIn(form) {
  const token = form.token.value.trim();
  form.reset();
  if (!/^[ -~]+$/.test(token)) return signOut("That token is not right: a token has only ASCII characters.");
  sessionStorage.token = token;
  open();
}

async function send(form) {
  const { path, method, then } = form.dataset;
  const button = form.querySelector("button.main");
  button.disabled = true;
  try {
    const reply = JSON.parse(await request(path, { method, body: bodyOf(form) }));
    if (!form.isConnected) return; // the operator has gone on to another view
    form.closest("dialog")?.close();
    form.reset();
    say(form.querySelector("[role=alert]"), "");
    if (then === "created") location.hash = `#/experiments/${encodeURIComponent(reply.name)}`;
    else if (then === "deleted") location.hash = "#/overview";
    else await refresh();
    if (!reply.name && !then) $("#done").textContent = `Decisions erased: ${reply.decisions}.`;
  } catch (error) {
    const unsure = error instanceof Refusal && !error.status;
    const words = error.message + (unsure ? " This may or may not have been done; it is safe to repeat." : "");
    say(form.querySelector("[role=alert]"), words);
  } finally {
    button.disabled = false;
  }
}

async function download({ download: path, file }) {
  try {
    const href = URL.createObjectURL(await request(path, { as: "blob" }));
    Object.assign(document.createElement("a"), { href, download: file }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    $("#done").textContent = `The export failed. ${error.message}`;
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.id === "sign-in") signIn(form);
  else if (form.dataset.search) location.hash = form.dataset.search + new URLSearchParams(new FormData(form));
  else send(form);
});
document.addEventListener("click", ({ target }) => {
  if (target.id === "sign-out") signOut();
  else if (target.dataset.opens) document.getElementById(target.dataset.opens).showModal();
  else if ("closes" in target.dataset) target.closest("dialog").close();
  else if (target.dataset.download) download(target.dataset);
});
document.addEventListener("visibilitychange", () => document.hidden || !sessionStorage.token || refresh());
addEventListener("hashchange", open);
open();
