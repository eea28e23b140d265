// Draws each figure from the JSON inside it, with Observable Plot. html_charts.py makes that JSON.
"use strict";

const MS_PER_DAY = 86400000;
const SLICE_MS = 40; // of drawing at a time, so that a page with hundreds of panels still scrolls
const SETTLE_MS = 200; // a window that is being dragged is redrawn once, at the end
const LARGE = { aspect: 0.6, fontSize: 12, left: 58, bottom: 42, radius: 3.5, tickSpacing: 80, yTicks: 6 };
const SMALL = { aspect: 0.72, fontSize: 11, left: 48, bottom: 34, radius: 2.5, tickSpacing: 60, yTicks: 3 };
const LEAST_HEIGHT = 140;
const HOVER_REACH = 40; // pixels, as are the next two
const READING_PULL = 6; // where a reading lies on a curve, it is the reading that is shown
const TIP_GAP = 14;
const MUTED = "#58626c";

const shortNumber = d3.format(".4~g");
const tickNumber = d3.format(".6~g");

function placeOn(figure, x) {
  return figure.xScale === "date" ? new Date(x * MS_PER_DAY) : x;
}

function pointsOf(figure, trace) {
  return trace.x
    .map((x, at) => ({ x: placeOn(figure, x), y: trace.y[at], upper: trace.upper[at], interval: trace.intervals[at], trace }))
    .filter((point) => point.x !== null && point.y !== null && (figure.xScale !== "log" || point.x > 0));
}

function traceMark(trace, points, size) {
  const at = { x: "x", y: "y" };
  const colour = trace.colour;
  const opacity = trace.isFaint ? 0.55 : 1;
  switch (trace.style) {
    case "band":
      return Plot.areaY(points, { x: "x", y1: "y", y2: "upper", fill: colour, fillOpacity: 0.4 });
    case "points":
      return Plot.dot(points, { ...at, r: size.radius, fill: colour, fillOpacity: opacity });
    case "suspect":
      return Plot.dot(points, { ...at, r: size.radius + 2, symbol: "times", stroke: colour, strokeWidth: 2 });
    default:
      return Plot.line(points, {
        ...at,
        stroke: colour,
        strokeOpacity: opacity,
        strokeWidth: trace.isFaint ? 1 : 1.7,
        strokeDasharray: trace.style === "dashed" ? "4 4" : null,
      });
  }
}

// A stretch is labelled inside the frame and a place above it, so that the two labels never collide.
function spanMarks(figure, span) {
  const [start, end] = [span.start, span.end].map((x) => placeOn(figure, x));
  const label = { x: start, text: "label", frameAnchor: "top", fill: MUTED };
  if (span.start === span.end) {
    return [Plot.ruleX([start], { stroke: MUTED, strokeDasharray: "2 3" }), Plot.text([span], { ...label, dy: -13 })];
  }
  return [
    Plot.rectX([span], { x1: start, x2: end, fill: MUTED, fillOpacity: 0.1 }),
    Plot.text([span], { ...label, textAnchor: "start", dx: 5, dy: 5 }),
  ];
}

function hoverText(figure, point) {
  const x = figure.xScale === "date" ? point.x.toISOString().slice(0, 10) : shortNumber(point.x);
  const lines = [point.trace.label, `${figure.xLabel}: ${x}`, `${figure.yLabel}: ${shortNumber(point.y)}`];
  if (point.interval?.every(Number.isFinite)) {
    lines.push(`90% interval for ${figure.xLabel}: ${point.interval.map(d3.format(".3~g")).join(" to ")}`);
  }
  return lines.join("\n");
}

// One box for the whole page, kept inside the window. Plot's own pile up under taps, and clip in a panel.
const [tip, ring] = ["tip", "ring"].map((name) => d3.select("body").append("div").attr("class", name).node());

function hideTip() {
  tip.hidden = ring.hidden = true;
}

function showTip(event, plot, figure, points) {
  const frame = plot.getBoundingClientRect();
  const [across, down] = [plot.scale("x"), plot.scale("y")];
  const place = (point) => [frame.left + across.apply(point.x), frame.top + down.apply(point.y)];
  const distance = (point) => {
    const [x, y] = place(point);
    const isReading = ["points", "suspect"].includes(point.trace.style);
    return Math.hypot(x - event.clientX, y - event.clientY) - (isReading ? READING_PULL : 0);
  };
  const nearest = d3.least(points.filter((point) => point.trace.style !== "band"), distance);
  if (!nearest || distance(nearest) > HOVER_REACH) return hideTip();
  tip.hidden = ring.hidden = false;
  tip.textContent = hoverText(figure, nearest);
  const [x, y] = place(nearest);
  const furthest = document.documentElement.clientWidth - tip.offsetWidth - TIP_GAP / 2;
  const above = y - tip.offsetHeight - TIP_GAP; // where no finger covers it
  tip.style.left = `${Math.max(TIP_GAP / 2, Math.min(x - tip.offsetWidth / 2, furthest))}px`;
  tip.style.top = `${above > 0 ? above : y + TIP_GAP}px`;
  Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
}

function xTicks(figure, room) {
  const [low, high] = figure.xDomain;
  if (figure.xScale === "log") {
    const decades = d3.range(Math.ceil(Math.log10(low)), Math.floor(Math.log10(high)) + 1);
    const stride = Math.ceil(decades.length / room);
    return decades.length < 2 ? room : decades.filter((_, index) => index % stride === 0).map((power) => 10 ** power);
  }
  const areCounts = figure.charts.every((chart) => chart.traces.every((trace) => trace.x.every(Number.isInteger)));
  return areCounts ? Math.min(room, Math.max(1, high - low)) : room;
}

function xAxis(figure, size, width) {
  const isDate = figure.xScale === "date";
  const room = Math.max(2, Math.round((width - size.left) / size.tickSpacing));
  return {
    type: isDate ? "utc" : figure.xScale,
    domain: figure.xDomain.map((x) => placeOn(figure, x)),
    label: figure.xLabel,
    labelAnchor: "center",
    labelArrow: "none",
    ticks: xTicks(figure, room),
    tickFormat: isDate ? undefined : tickNumber,
    inset: 6,
  };
}

function draw({ holder, figure, chart, size, width }) {
  const points = chart.traces.map((trace) => pointsOf(figure, trace));
  const dateLine = figure.xScale === "date" ? size.fontSize : 0; // its ticks take a second line, for the year
  const plot = Plot.plot({
    width,
    height: Math.max(LEAST_HEIGHT, Math.round(width * size.aspect)) + dateLine,
    marginLeft: size.left,
    marginBottom: size.bottom + dateLine,
    marginTop: figure.charts.some((each) => each.spans.length) ? 18 : 8,
    marginRight: 10,
    style: { fontSize: `${size.fontSize}px` },
    ariaLabel: `${chart.title}: ${figure.yLabel} against ${figure.xLabel}`,
    x: xAxis(figure, size, width),
    y: {
      domain: figure.yDomain,
      label: figure.yLabel,
      labelAnchor: "center",
      labelArrow: "none",
      tickFormat: tickNumber,
      ticks: size.yTicks,
      grid: true,
      nice: size === LARGE,
      inset: 6,
    },
    marks: [
      Plot.frame({ anchor: "bottom", stroke: MUTED }),
      chart.spans.map((span) => spanMarks(figure, span)),
      chart.traces.map((trace, index) => traceMark(trace, points[index], size)),
    ],
  });
  plot.onpointermove = plot.onpointerup = (event) => showTip(event, plot, figure, points.flat());
  plot.onpointerleave = (event) => event.pointerType === "mouse" && hideTip();
  holder.replaceChildren(plot);
}

const charts = [...document.querySelectorAll("figure")].flatMap((element) => {
  const figure = JSON.parse(element.querySelector("script").textContent);
  const size = element.classList.contains("small") ? SMALL : LARGE;
  const holders = [...element.querySelectorAll(".chart")];
  return holders.map((holder, index) => ({ holder, figure, chart: figure.charts[index], size, width: 0 }));
});
let waiting = [];

function drawWaiting(forMs) {
  const deadline = performance.now() + forMs;
  while (waiting.length && performance.now() < deadline) draw(waiting.shift());
  if (waiting.length) setTimeout(drawWaiting, 0, SLICE_MS);
}

function isInSight(holder) {
  return !holder.closest("details:not([open])") && holder.clientWidth > 0;
}

// Charts are drawn at their real width, so that their text is as large on a phone as on a desk.
function fitToWidths() {
  const changed = charts.filter((each) => isInSight(each.holder) && each.holder.clientWidth !== each.width);
  for (const each of changed) each.width = each.holder.clientWidth;
  waiting = [...new Set([...waiting, ...changed])];
  drawWaiting(SLICE_MS);
}

let settling;
addEventListener("resize", () => {
  clearTimeout(settling);
  settling = setTimeout(fitToWidths, SETTLE_MS);
});
addEventListener("toggle", fitToWidths, true);
addEventListener("beforeprint", () => {
  fitToWidths();
  drawWaiting(Infinity);
});
for (const name of ["scroll", "pointerdown", "beforeprint"]) addEventListener(name, hideTip);
hideTip();
fitToWidths();
