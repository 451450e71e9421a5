const trends = JSON.parse(document.getElementById("trend-data").textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const PALETTE = ["#3274d9", "#e8842c", "#2f9e6e", "#c4509b", "#8a6ad9", "#2bb0c5", "#b59a1f", "#8a929e"];
const LONGEST_LABEL = 22;

// Plotly reads tags and entities in labels.
const asText = (value) =>
  typeof value === "string" ? value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;") : value;
const shortened = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);

function draw(element, traces, xaxis, yaxis = {}) {
  // Fixed ranges leave a swipe to the page.
  const rule = colour("--line");
  const axis = { automargin: true, fixedrange: true, ticklabelstandoff: 5, gridcolor: rule, zerolinecolor: rule };
  const layout = {
    margin: { l: 8, r: 14, t: 10, b: 8 },
    font: { family: "system-ui, sans-serif", size: 12, color: colour("--quiet") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    colorway: PALETTE,
    showlegend: traces.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...axis, showgrid: false, ...xaxis },
    yaxis: { ...axis, rangemode: "tozero", hoverformat: ",.2~f", ...yaxis },
  };
  Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true });
}

const line = (x, y) => ({ type: "scatter", mode: x.length > 40 ? "lines" : "lines+markers", cliponaxis: false, x, y });

// With few values Plotly would label fractions of a second or of a year.
function ticksFor(axis, values) {
  const distinct = [...new Set(values)];
  return axis !== "category" && distinct.length <= 3 ? { tickvals: distinct, ticktext: distinct.map(String) } : {};
}

function drawHeadline(element) {
  const { kind, axis, series } = JSON.parse(element.dataset.figure);
  const values = series.flatMap((one) => one.x);
  const isRanking = kind === "bar" && axis === "category";
  const traces = series.map(({ name, x, y }) => {
    const labels = x.map(asText);
    const bars = isRanking ? { type: "bar", orientation: "h", x: y, y: labels } : { type: "bar", x: labels, y };
    return { name: asText(name), ...(kind === "bar" ? bars : line(labels, y)) };
  });
  if (!isRanking) {
    return draw(element, traces, { type: axis, categoryorder: "category ascending", ...ticksFor(axis, values) });
  }
  const labels = [...new Set(values)];
  element.style.height = `${Math.max(260, labels.length * (12 + 8 * series.length) + 60)}px`;
  const ticks = { tickvals: labels.map(asText), ticktext: labels.map(shortened).map(asText) };
  draw(element, traces, { showgrid: true, hoverformat: ",.2~f" }, { type: "category", autorange: "reversed", ...ticks });
}

if (document.getElementById("compliance")) {
  draw("compliance", [line(trends.days, trends.compliance)], { type: "date" }, { range: [0, 105], ticksuffix: "%" });
}

const chooser = document.getElementById("built-table");
if (chooser) {
  chooser.onchange = () => {
    const builds = trends.builds[chooser.value];
    const ticks = builds.at.length === 1 ? ticksFor("date", builds.at) : { nticks: 5 };
    for (const measure of ["seconds", "rows"]) {
      draw(measure, [line(builds.at, builds[measure])], { type: "date", ...ticks });
    }
  };
  chooser.onchange();
}

// Drawn as they come near the screen, since a large project has dozens.
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      drawHeadline(target);
    }
  },
  { rootMargin: "1200px" },
);
const headlines = document.querySelectorAll("[data-figure]");
headlines.forEach((element) => watcher.observe(element));
window.onbeforeprint = () => headlines.forEach(drawHeadline);
