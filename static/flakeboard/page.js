// Small comforts. Every page can be read and every form sent without them.

// <form data-confirm="Sure?"> asks first.
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Sending one form loads a new page, so ask first if another has edits. <form data-nothing-to-save> opts out.
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  const forms = [...document.querySelectorAll("form[method=post]:not([data-nothing-to-save])")];
  const edited = forms.find((form) => form !== event.target && hasUnsavedEdits(form));
  if (!edited) return;
  const heading = edited.closest("details, .card")?.querySelector("summary, h2");
  const where = heading ? `under “${heading.textContent.trim()}”` : "in another form on this page";
  if (!confirm(`Your changes ${where} aren't saved, and will be lost. Go on?`)) event.preventDefault();
});

function hasUnsavedEdits(form) {
  if (form.querySelector("[aria-invalid=true]")) return true; // the server sent it back unsaved
  return [...form.querySelectorAll("input[name]:not(:autofill), textarea, select")].some(isEdited);
}

function isEdited(field) {
  if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
  if (field.matches("select")) return field.value !== (field.querySelector("[selected]") ?? field.options[0])?.value;
  return field.value !== field.defaultValue;
}

// <button data-copy="ID"> copies that element's text.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  // Browsers keep the clipboard from pages served over plain HTTP.
  if (!navigator.clipboard) return getSelection().selectAllChildren(source);
  await navigator.clipboard.writeText(source.value ?? source.textContent);
  button.textContent = "Copied";
});

// <a href="URL" data-copy-target> copies the text at that URL. Where it can't, it opens the text instead.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-copy-target]");
  if (!link || !navigator.clipboard || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const text = fetch(link.href, { redirect: "error" }).then(async (response) => {
    if (!response.ok) throw new Error(response.statusText);
    return new Blob([await response.text()], { type: "text/plain" });
  });
  try {
    // Safari allows writing only during the click, so the clipboard gets a promise of the text.
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    link.textContent = "Copied";
  } catch {
    location.assign(link.href);
  }
});

// <form data-auto-submit> is sent when a menu is chosen from. Arrow keys change a menu at every step,
// so those who use them get the form's button instead.
let isUsingKeys = false;
addEventListener("keydown", () => (isUsingKeys = true));
addEventListener("pointerdown", () => (isUsingKeys = false));
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-auto-submit] select")) return;
  if (isUsingKeys) target.form.dataset.autoSubmit = "waiting";
  else target.form.requestSubmit();
});

// <form data-shows-address> says what the page shows. After Back, a browser would keep the choice that
// led away from the page.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return; // a page that is loaded anew is covered by autocomplete="off"
  for (const form of document.querySelectorAll("[data-shows-address]")) {
    form.reset();
    form.closest("details")?.removeAttribute("open");
  }
});

// Logs and traces open at the line that was linked to, or else at the cause. Grids open at their newest end.
document.addEventListener("htmx:load", ({ target }) => {
  for (const box of target.querySelectorAll(".code")) {
    const line = box.querySelector(":target") ?? box.querySelector(".error");
    if (!line) continue;
    const step = parseFloat(getComputedStyle(box).lineHeight);
    box.scrollTop = line.offsetTop - Math.floor((box.clientHeight * 0.7) / step) * step;
  }
  for (const box of target.querySelectorAll("[data-from-end]")) box.scrollLeft = box.scrollWidth;
});

// A piece that couldn't be fetched says so, in place of its spinner.
for (const name of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(name, ({ target }) => {
    const fed = target.dataset.alsoFills ? document.querySelectorAll(target.dataset.alsoFills) : [];
    for (const spinner of [target, ...fed].map((part) => part.querySelector(".loading")).filter(Boolean)) {
      spinner.className = "notice error";
      spinner.textContent = "This part couldn't be loaded. Reload the page to try again.";
    }
  });
}

// The account menu and <details data-popup> close on Escape, and on a click elsewhere.
for (const popup of document.querySelectorAll(".menu, [data-popup]")) {
  addEventListener("keydown", ({ key }) => key === "Escape" && popup.removeAttribute("open"));
  addEventListener("click", ({ target }) => popup.contains(target) || popup.removeAttribute("open"));
}

// On a phone the current tab may lie beyond the edge.
const tab = document.querySelector(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft + tab.offsetWidth + 40 - tab.parentElement.clientWidth;
