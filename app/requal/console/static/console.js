// Every page works without this script. It adds the overview's refresh, and a few courtesies.
"use strict";

const REFRESH_MS = 5000;
const TIMEOUT_MS = 8000;

const clock = () => `${new Date().toISOString().slice(11, 19)} UTC`;

// Unlike fetch, this gives a parsed document without passing a string to a parser, which the policy forbids.
function loadAgain() {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = TIMEOUT_MS;
    request.setRequestHeader("Requal-Refresh", "1");
    request.onerror = request.ontimeout = () => reject(new Error("Requal does not answer."));
    request.onload = () => {
      const page = request.response;
      if (page?.querySelector("[data-live]")) resolve(page);
      else if (page?.querySelector(".sign-in")) reject(new Error("You are signed out. Reload to sign in."));
      else reject(new Error(`${page?.querySelector("h1")?.textContent ?? `It answered ${request.status}`}.`));
    };
    request.send();
  });
}

function replacePart(part, fresh) {
  const selection = getSelection();
  const inUse = part.querySelector("details[open]") || (!selection.isCollapsed && part.contains(selection.anchorNode));
  if (inUse || !fresh || part.isEqualNode(fresh)) return;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const twins = (root) =>
    [...root.querySelectorAll("a, summary")].filter((one) => one.getAttribute("href") === focused.getAttribute("href"));
  const position = focused && twins(part).indexOf(focused);
  part.replaceWith(fresh);
  if (focused) twins(fresh)[position]?.focus({ preventScroll: true });
}

function refreshForEver(controls) {
  const [label, toggle, warning] = ["#refreshed", "#pause", "#outdated"].map((id) => document.querySelector(id));
  let [updated, paused, loading] = [clock(), false, false];
  const say = () => (label.textContent = `${paused ? "Paused at" : "Updated"} ${updated}`);

  function warn(why) {
    const words = why ? `${why} What you see is from ${updated}. Still trying.` : "";
    // A screen reader speaks each change, so the same words are not written twice.
    if (warning.querySelector("[data-why]").textContent !== words) warning.querySelector("[data-why]").textContent = words;
    warning.hidden = !why;
    document.body.classList.toggle("outdated", Boolean(why));
  }

  async function refresh() {
    if (paused || loading || document.hidden) return;
    loading = true;
    try {
      const page = await loadAgain();
      for (const part of document.querySelectorAll("[data-live]")) replacePart(part, page.getElementById(part.id));
      updated = clock();
      warn(null);
      say();
    } catch (error) {
      warn(error.message);
    } finally {
      loading = false;
    }
  }

  toggle.addEventListener("click", () => {
    paused = !paused;
    toggle.textContent = paused ? "Resume updates" : "Pause updates";
    say();
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, REFRESH_MS);
  controls.hidden = false;
  say();
}

function centreOnCurrentTask(canvas) {
  const [frame, node] = [canvas, canvas.querySelector("[aria-current]")].map((one) => one.getBoundingClientRect());
  canvas.scrollBy(node.x - frame.x - (frame.width - node.width) / 2, node.y - frame.y - (frame.height - node.height) / 2);
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu.contains(except)) continue;
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}

// The server acts once however often a form is sent. This only keeps the first answer on the screen.
function sendOnce(event) {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), TIMEOUT_MS);
}

document.querySelectorAll(".refresh").forEach(refreshForEver);
document.querySelectorAll(".canvas").forEach(centreOnCurrentTask);
// A link's fragment never reaches the server. On the form's address, it outlasts the redirect.
document.querySelector(".sign-in")?.setAttribute("action", location.href);
document.addEventListener("submit", sendOnce);
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
addEventListener("hashchange", openTarget);
openTarget();
