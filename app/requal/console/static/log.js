// Adds a log's new lines as they come, and keeps its end in view unless the reader has scrolled up.

const MOST_LINES = 5000;
const RETRY_SECONDS = 5;
const TIMEOUT_MS = 8000;

const section = document.querySelector("#log");
const [box, lines, toEnd] = [".log", "pre", "button"].map((part) => section.querySelector(part));

const isAtEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < 4;
const showEnd = () => box.scrollTo(0, box.scrollHeight);
const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

function element({ text, note }) {
  const line = document.createElement(note ? "mark" : "bdi");
  line.textContent = `${text}\n`;
  return line;
}

function append(fresh) {
  const following = isAtEnd();
  section.hidden &&= fresh.every((line) => line.note);
  lines.append(...fresh.map(element));
  if (!following) return;
  for (const line of [...lines.children].slice(0, -MOST_LINES)) line.remove();
  showEnd();
}

// Lines are dropped only while the end is in view, so for a reader who is elsewhere the rest must wait.
const isHeld = () =>
  document.hidden || document.body.classList.contains("paused") || (lines.childElementCount > 2 * MOST_LINES && !isAtEnd());

async function follow(address) {
  for (let wait = 1; ; ) {
    await pause(wait);
    wait = 1;
    if (isHeld()) continue;
    try {
      const options = { headers: { "Requal-Refresh": "1" }, signal: AbortSignal.timeout(TIMEOUT_MS) };
      const answer = await (await fetch(address, options)).json();
      if (answer.lines.length) append(answer.lines);
      [address, wait] = [answer.next, answer.wait];
    } catch {
      wait = RETRY_SECONDS; // the page's own refresh says what is wrong
    }
  }
}

box.classList.add("followed");
box.addEventListener("scroll", () => (toEnd.hidden = isAtEnd()));
toEnd.addEventListener("click", () => {
  showEnd();
  box.focus();
});
showEnd();
follow(section.dataset.next);
