// A .dropzone takes dropped files as if they had been chosen in its input.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const zone = event.target.closest?.(".dropzone");
    if (!zone) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (type === "drop") zone.querySelector("input").files = event.dataTransfer.files;
  });
}

// <input data-filter="ID"> hides those children of that element whose data-name doesn't hold its text.
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.filter) return;
  const wanted = target.value.trim().toLowerCase();
  for (const row of document.getElementById(target.dataset.filter).children) {
    row.hidden = !row.dataset.name.includes(wanted);
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.dataset.filter) event.preventDefault();
});

// <button data-tick-all="ID"> ticks the boxes in that element's visible children.
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.tickAll) return;
  const list = document.getElementById(target.dataset.tickAll);
  for (const box of list.querySelectorAll(":scope > :not([hidden]) input")) box.checked = true;
});

document.querySelector("form[data-send-at-once]")?.submit();
