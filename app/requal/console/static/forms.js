// Sending a form loads a page anew. This carries the drafts and the reader's place across that.

const BUSY_MS = 8000;
const SENT = "sent";

const fieldsOf = (form) => [...form.querySelectorAll("textarea, select, [type=radio], [type=checkbox]")];
const isChoice = (field) => field.matches("[type=radio], [type=checkbox]");
const contentTop = () => document.querySelector("main > :not(.banner)").getBoundingClientRect().top;

// Words belong to their item. A choice also belongs to the state in which that item was read.
function draftKey(form, field) {
  const read = [...form.querySelectorAll("[type=hidden]:not([name=ticket], [name=read_at])")].map((one) => one.value);
  return JSON.stringify([form.dataset.key, field.name, ...(field.matches("textarea") ? [] : read), isChoice(field) && field.value]);
}

function saveDraft({ target: { form } }) {
  if (!form?.dataset.key) return;
  for (const field of fieldsOf(form)) {
    sessionStorage.setItem(draftKey(form, field), isChoice(field) ? field.checked : field.value);
  }
}

function restoreDraft(form) {
  for (const field of fieldsOf(form)) {
    const draft = sessionStorage.getItem(draftKey(form, field));
    if (draft === null) continue;
    if (isChoice(field)) field.checked = draft === "true";
    else field.value = draft;
  }
}

function dropDraft(key) {
  for (const stored of Object.keys(sessionStorage)) {
    if (stored.startsWith(`[${JSON.stringify(key)},`)) sessionStorage.removeItem(stored);
  }
}

function send(event) {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  // The server acts once however often a form is sent. This only keeps the first answer on the screen.
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), BUSY_MS);

  if (form.getAttribute("action") === "/console/sign-out") return sessionStorage.clear();
  const cards = [...document.querySelectorAll("article.card[id]")];
  const position = cards.indexOf(form.closest("article.card"));
  const near = position < 0 ? [] : [position, position + 1, position - 1].map((at) => cards[at]?.id);
  const place = { path: location.pathname, top: scrollY ? contentTop() : null, near };
  sessionStorage.setItem(SENT, JSON.stringify({ key: form.dataset.key, ...place }));
}

function returnTo({ top, near }) {
  const answer = document.querySelector("#notice, #refusal");
  if (!answer) return;
  if (top !== null) scrollBy(0, contentTop() - top);
  if (answer.closest("form")) return answer.scrollIntoView({ block: "nearest" });
  pin(answer);
  const card = near.map((id) => document.getElementById(id)).find(Boolean);
  const focused = card && answer.id === "notice" ? card : answer;
  focused.tabIndex = -1;
  focused.focus({ preventScroll: true });
  if (!card) return;
  // The card that took a long one's place is read from its start.
  const covered = answer.getBoundingClientRect().bottom + 12 - card.getBoundingClientRect().top;
  if (card.id !== near[0] && covered > 0) scrollBy(0, -covered);
}

// The answer stays in view until the reader goes on.
function pin(answer) {
  answer.classList.add("pinned");
  const unpin = (event) => answer.contains(event.target) || answer.classList.remove("pinned");
  for (const kind of ["pointerdown", "keydown", "wheel"]) addEventListener(kind, unpin, { passive: true });
}

const sent = JSON.parse(sessionStorage.getItem(SENT));
sessionStorage.removeItem(SENT);
if (sent && document.querySelector("#notice")) dropDraft(sent.key);
document.querySelectorAll("form[data-key]").forEach(restoreDraft);
if (sent?.path === location.pathname) returnTo(sent);

document.addEventListener("input", saveDraft);
document.addEventListener("submit", send);
// The second half of a double click would land on the card that has taken the first one's place.
document.addEventListener("click", (event) => event.detail > 1 && event.target.closest("[name=do]") && event.preventDefault());
