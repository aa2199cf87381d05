// Keeps a page true. One with a `.refresh` control follows changes; any page leaves once its session has ended.

const TIMEOUT_MS = 8000;
const SETTLE_MS = 1000;
const HELD = "This has changed or gone since you began to write. It is held here for your draft.";

const main = document.querySelector("main");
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
      if (page?.querySelector(".sign-in")) location.replace(request.responseURL);
      else if (request.status === 200 && page?.querySelector("main")) resolve(page);
      else reject(new Error(`${page?.querySelector("h1")?.textContent ?? `It answered ${request.status}`}.`));
    };
    request.send();
  });
}

// What makes an old node and a new one the same thing. A row or a menu is known by its first form or link.
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const own = (one) => ["id", "data-key", "href", "name"].map((name) => one?.getAttribute(name)).find(Boolean);
  const inner = node.matches("li, tr, .menu") ? node.querySelector("[data-key], a[href]") : null;
  const choice = node.matches("[type=checkbox], [type=radio], button, option") ? node.value : "";
  return [node.nodeName, own(node) ?? own(inner) ?? node.classList[0], choice].join(" ");
}

const hasDraft = (node) => [...(node.querySelectorAll?.("textarea:not([readonly])") ?? [])].some((field) => field.value);

// Changes the page in place, so that focus, selection, scrolling, open menus and filled-in fields all stay.
function update(node, fresh) {
  if (!(node instanceof Element)) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.matches("[data-keep], textarea") || node.isEqualNode(fresh)) return;
  // Hidden fields say what was read. A decision that is under way must be refused if that has changed.
  if (node.matches("[type=hidden]") && (hasDraft(node.form) || node.form.querySelector("[type=radio]:checked"))) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    else if (node.getAttribute(name) !== fresh.getAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
  }
  updateChildren(node, fresh);
}

function updateChildren(parent, fresh) {
  const unmatched = Map.groupBy(parent.childNodes, identity);
  const pairs = [...fresh.childNodes].map((child) => [unmatched.get(identity(child))?.shift(), child]);
  const held = new Set();
  for (const gone of [...unmatched.values()].flat()) {
    if (hasDraft(gone)) gone.dataset.held = HELD;
    if (hasDraft(gone) || gone.matches?.("[data-keep]")) held.add(gone);
    else gone.remove();
  }
  let next = parent.firstChild;
  for (const [old, child] of pairs) {
    // Moving an element would drop its focus and its selection, so the blanks around it move instead.
    while (next && next !== old && (held.has(next) || (old instanceof Element && next instanceof Text))) {
      const passed = next;
      next = next.nextSibling;
      if (!held.has(passed)) passed.remove();
    }
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? child, next);
    if (old) update(old, child);
  }
}

function show(page) {
  const cards = () => [...main.querySelectorAll("article.card[id]")].map((card) => card.id).join();
  const [focused, before] = [document.activeElement, cards()];
  updateChildren(main, page.querySelector("main"));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (cards() === before) return;
  // A click that is already on its way must not land on a card that has only just come under the pointer.
  main.classList.add("shifted");
  setTimeout(() => main.classList.remove("shifted"), SETTLE_MS);
}

function follow(seconds) {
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
      show(await loadAgain());
      updated = clock();
      warn(null);
      say();
    } catch (error) {
      warn(error.message);
    } finally {
      loading = false;
    }
  }

  function tick() {
    setTimeout(tick, 1000 * seconds());
    refresh();
  }

  toggle.addEventListener("click", () => {
    paused = document.body.classList.toggle("paused");
    toggle.textContent = paused ? "Resume updates" : "Pause updates";
    say();
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  setTimeout(tick, 1000 * seconds());
  toggle.hidden = false;
  say();
}

// Signing out ends on the sign-in page, which has the other tabs see whether they are still signed in.
const tabs = new BroadcastChannel("requal");
if (document.querySelector(".sign-in")) tabs.postMessage("signed out");
else if (document.querySelector(".account")) tabs.onmessage = () => loadAgain().catch(() => {});
// A page that Back brings out of the browser's memory may offer what has since been decided.
addEventListener("pageshow", (event) => event.persisted && location.reload());

if (document.querySelector(".refresh")) follow(() => document.querySelector(".refresh")?.dataset.seconds ?? 60);
