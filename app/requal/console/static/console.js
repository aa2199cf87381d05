// Every page works without scripts. This one adds a few courtesies.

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

document.querySelectorAll(".canvas").forEach(centreOnCurrentTask);
// A link's fragment never reaches the server. On the form's address, it outlasts the redirect.
document.querySelector(".sign-in")?.setAttribute("action", location.href);
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
addEventListener("hashchange", openTarget);
openTarget();
