// Counts the ticked rows, and ticks them all at once.

const form = document.querySelector("form.selection");
const all = form.querySelector("#select-all");
const rows = [...form.querySelectorAll("[type=checkbox][name]")];

function count() {
  const ticked = rows.filter((row) => row.checked).length;
  all.checked = ticked === rows.length;
  all.indeterminate = ticked > 0 && !all.checked;
  form.querySelector("output").value = `${ticked} selected`;
}

all.addEventListener("input", () => rows.forEach((row) => (row.checked = all.checked)));
form.addEventListener("input", count);
// Enter on a checkbox would press the first button.
form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
all.parentElement.hidden = false;
count();
