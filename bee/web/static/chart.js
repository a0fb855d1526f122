// A site's warm share over time, drawn by uPlot. The arrow keys move its cursor.
const box = document.getElementById("chart");
const gate = Number(box.dataset.gate);
const MARKS = [
  { key: "deploys", label: "Deploys", colour: "--cold", at: 122 },
  { key: "refreshes", label: "Refreshes", colour: "--soft", at: 115 },
  { key: "alerts", label: "Alerts", colour: "--bad", at: 108 },
];
let chart, columns, place;

// A canvas knows no light-dark(), so an element works each colour out.
function colour(name) {
  box.style.outlineColor = `var(${name})`;
  const used = getComputedStyle(box).outlineColor;
  box.style.outlineColor = "";
  return used;
}

function hatchGaps({ ctx, bbox }) {
  const span = columns.at[1] - columns.at[0];
  const x = (time) => Math.max(chart.valToPos(time, "x", true), bbox.left);
  const gaps = new Path2D();
  columns.at.slice(0, -1).forEach((at, index) => {
    const [left, right] = [x(at - span / 2), Math.min(x(at + span / 2), bbox.left + bbox.width)];
    if (!columns.is_watched[index]) gaps.rect(left, bbox.top, right - left, bbox.height);
  });
  ctx.save();
  ctx.clip(gaps);
  ctx.beginPath();
  for (let from = bbox.left - bbox.height; from < bbox.left + bbox.width; from += 9 * uPlot.pxRatio) {
    ctx.moveTo(from, bbox.top + bbox.height);
    ctx.lineTo(from + bbox.height, bbox.top);
  }
  Object.assign(ctx, { strokeStyle: colour("--line"), lineWidth: uPlot.pxRatio });
  ctx.stroke();
  ctx.restore();
}

// A value with no neighbour has no line, and so gets a dot.
function alone({ data }, series) {
  const values = data[series];
  return [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);
}

// Green from the gate up, and red below it.
function byGate(plot) {
  const { ctx, bbox } = plot;
  if (plot.scales?.y.min == null || !bbox?.height) return colour("--good");
  const edge = plot.valToPos(gate, "y", true) + 2 * uPlot.pxRatio;
  const paint = ctx.createLinearGradient(bbox.left, edge, bbox.left, edge + 1);
  paint.addColorStop(0, colour("--good"));
  paint.addColorStop(1, colour("--bad"));
  return paint;
}

// With no cursor, the legend shows the latest figures.
function shown(index) {
  return index ?? columns.mean.findLastIndex((percent) => percent != null);
}

function share(label, key, stroke, more) {
  const value = (_, __, ___, index) => {
    const percent = columns[key][shown(index)];
    return percent == null ? "no figure" : `${Math.floor(percent * 10 + 1e-3) / 10}%`;
  };
  return { label, stroke, value, points: { show: false, filter: alone, size: 6, fill: stroke }, ...more };
}

function mark({ key, label, colour: name }) {
  const paint = () => colour(name);
  const value = (_, __, ___, index) => columns[key][shown(index)] ?? 0;
  return { label, value, stroke: paint, fill: paint, paths: () => null, points: { show: true, size: 7, fill: paint } };
}

function options() {
  const line = { stroke: () => colour("--line"), width: 1 };
  const axis = { stroke: () => colour("--soft"), grid: line, ticks: line, font: "12px system-ui, sans-serif" };
  const iso = (time) => new Date(time * 1000).toISOString();
  const isDay = columns.at.at(-1) - columns.at[0] <= 86400;
  const tick = (time) => (isDay ? iso(time).slice(11, 16) : iso(time).slice(5, 10));
  return {
    ...size(),
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    scales: { y: { range: [-4, 127] } },
    cursor: { y: false, drag: { x: false } },
    axes: [
      { ...axis, size: 30, space: 70, incrs: (isDay ? [1, 2, 3, 6, 12] : [24, 48, 120, 240]).map((hours) => hours * 3600), values: (_, times) => times.map(tick) },
      { ...axis, size: 48, splits: [0, 25, 50, 75, 100], values: (_, all) => all.map((percent) => `${percent}%`) },
    ],
    series: [
      { label: "Time", value: (_, __, ___, index) => iso(columns.at.at(shown(index))).slice(0, 16).replace("T", " ") },
      share("Lowest", "lowest", () => colour("--warm"), { width: 1 }),
      share("Mean", "mean", byGate, { width: 2, fill: () => colour("--soft").replace(")", ", 0.1)"), fillTo: 0 }),
      { label: "Gate", stroke: () => colour("--ink"), dash: [6, 5], value: () => `${gate}%`, points: { show: false } },
      ...MARKS.map(mark),
    ],
    hooks: { drawAxes: [hatchGaps] },
  };
}

function size() {
  return { width: box.clientWidth, height: 280 };
}

async function update() {
  try {
    const answer = await fetch(new URL(box.dataset.source, location.origin));
    if (!answer.ok) return;
    columns = await answer.json();
  } catch {
    return; // The page says so when Bee is out of reach.
  }
  const marks = MARKS.map(({ key, at }) => columns[key].map((count) => (count ? at : null)));
  const data = [columns.at, columns.lowest, columns.mean, columns.at.map(() => gate), ...marks];
  if (chart) return chart.setData(data);
  chart = new uPlot(options(), data, box);
  box.querySelector(".u-legend").setAttribute("role", "status");
}

box.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !chart) return;
  event.preventDefault();
  const last = columns.at.length - 1;
  place = place == null ? last : Math.min(Math.max(place + step * (event.shiftKey ? 12 : 1), 0), last);
  chart.setCursor({ left: chart.valToPos(columns.at[place], "x"), top: 1 });
});
new ResizeObserver(() => chart?.setSize(size())).observe(box);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart?.redraw(true, true));
update();
setInterval(update, 60_000);
