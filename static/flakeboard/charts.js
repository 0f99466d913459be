// Draws each <div data-chart="ID"> from the JSON script of that id. Plotly is fetched for the first one.

let library;

function loadLibrary(src) {
  library ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
  return library;
}

// Plotly knows no CSS variables, so the browser resolves them for the colour scheme in force.
function withColours(json) {
  const probe = document.body.appendChild(document.createElement("span"));
  const resolved = json.replace(/var\(--[\w-]+\)/g, (token) => {
    probe.style.color = token;
    return getComputedStyle(probe).color;
  });
  probe.remove();
  return resolved;
}

async function draw(element) {
  try {
    await loadLibrary(element.dataset.library);
  } catch {
    element.querySelector(".loading")?.replaceWith("The chart couldn't be loaded. Reload the page to try again.");
    return;
  }
  const { data, layout } = JSON.parse(withColours(document.getElementById(element.dataset.chart).textContent));
  layout.font.family = layout.hoverlabel.font.family = getComputedStyle(element).fontFamily;
  element.querySelector(".loading")?.remove();
  await Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true, showTips: false });
  element.on("plotly_click", ({ points: [point] }) => point.customdata && location.assign(point.customdata));
}

const drawAll = (root) => root.querySelectorAll("[data-chart]").forEach(draw);

// Fires for the page, and for each piece that htmx adds later.
document.addEventListener("htmx:load", ({ target }) => drawAll(target));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll(document));
