// Drawing an effect plot, which has a frame for each variable and lines on the scale of the link.

const PLACES = { linear: (x) => x, log: Math.log, sqrt: Math.sqrt };
const VALUES = { linear: (u) => u, log: Math.exp, sqrt: (u) => u * u };
const SCALE_NAMES = { log: "log", sqrt: "square-root", logit: "logit" };
const SERIES = { 2: [0, 2] };
const RUG = 13;
const LEAST_PANEL = 200;

// The values at which a variable's lines have a point.
function valuesOf({ scale: name, limits, ticks, count }) {
  if (!count) return ticks;
  const [low, high] = limits.map(PLACES[name]);
  return Array.from({ length: count }, (_, i) => VALUES[name](low + ((high - low) * i) / (count - 1)));
}

function titled(label, name) {
  return SCALE_NAMES[name] ? `${label} (${SCALE_NAMES[name]} scale)` : label;
}

// Each class's probability, from log odds against the first class, or from ordered thresholds.
function probabilities(links, thresholds) {
  if (thresholds?.length) {
    const below = [0, ...thresholds.map((threshold) => INVERSE_LINKS.logit(threshold - links[0])), 1];
    return below.slice(1).map((share, k) => share - below[k]);
  }
  const odds = [0, ...links].map((link) => Math.exp(link - Math.max(0, ...links)));
  return odds.map((own) => own / odds.reduce((a, b) => a + b));
}

// The vertical axis, and for each panel how it takes a height from the linear predictors.
function outputsOf({ link, views }, isPlain, { thresholds }) {
  const { label, titles } = views[+isPlain];
  const isClasses = isPlain && titles.length > 1;
  const height = (k) => (links) =>
    isClasses ? probabilities(links, thresholds)[k] : isPlain ? INVERSE_LINKS[link](links[k]) : links[k];
  const parts = titles.map((title, k) => ({ title, height: height(k) }));
  return { label, bend: isPlain ? "identity" : link, parts, isClasses };
}

function panelsOf({ frames, lines }, outputs) {
  const held = frames[2]?.marks.map((mark) => `${frames[2].axis} = ${mark}`) ?? [""];
  return outputs.parts.flatMap(({ title, height }) => {
    const heights = (links) =>
      links[0].map((first, i) => (Number.isFinite(first) ? height(links.map((link) => link[i])) : NaN));
    const drawn = ({ link, band, bins }) => ({
      fitted: heights(link),
      band: band && !outputs.isClasses ? band.map(heights) : [],
      dots: bins ? heights(bins.link).map((y, i) => ({ x: bins.x[i], y, rows: bins.rows[i] })) : [],
    });
    return held.map((name, k) => ({
      title: [title, name].filter(Boolean).join(", "),
      lines: lines.filter(({ marks }) => (marks[1] ?? 0) === k).map(drawn),
    }));
  });
}

function seriesOf(count, i) {
  return `hs-series-${SERIES[count]?.[i] ?? i}`;
}

// The charts and the legend, as nodes. An `origin` of the first variable is marked.
function drawPlot(plot, outputs, width, height, origin) {
  const [along, by] = plot.frames;
  const panels = panelsOf(plot, outputs);
  const heightsOf = (line) => [...line.fitted, ...line.band.flat(), ...line.dots.map(({ y }) => y)];
  const range = extent(panels.flatMap(({ lines }) => lines.flatMap(heightsOf)));
  const needed = along.nominal ? along.names.length * (Math.max(...along.names.map(textWidth)) + 8) + 70 : 0;
  const across = Math.max(1, Math.min(panels.length, Math.floor(width / Math.max(LEAST_PANEL, needed))));
  const size = [Math.floor(width / across), panels.length > across ? 0.8 * height : height];
  const isTurned = needed > width;
  const label = titled(outputs.label, outputs.bend);
  const charts = panels.map((panel) => {
    const chart = drawPanel(
      panel,
      along,
      (isTurned ? turned : upright)(along, range, outputs, ...size),
      origin,
    );
    patch(chart, {
      role: "img",
      "aria-label": `${panel.title} ${outputs.label} against ${along.axis}`.trim(),
    });
    const title = panel.title && html("div", { class: "hs-panel-title" }, panel.title);
    return html("div", { style: `width:${size[0]}px` }, title, chart);
  });
  const keys = by?.marks.map((mark, i) => key(seriesOf(by.marks.length, i), mark));
  const names = [label, titled(along.axis, along.scale)];
  return [
    html("div", { class: "hs-axis-name" }, names[+isTurned]),
    html("div", { class: "hs-charts" }, ...charts),
    html("div", { class: "hs-axis-name hs-centred" }, names[+!isTurned]),
    by ? html("div", { class: "hs-legend" }, html("b", {}, by.axis), ...keys) : "",
    plot.note ? html("div", { class: "hs-note hs-centred" }, plot.note) : "",
  ];
}

// A layout maps a place along the variable (u) and a height (v) to pixels, and has the axes.
function upright(along, range, { bend }, width, height) {
  const foot = height - 20;
  const v = scale(range, [foot - (along.rug.length ? RUG : 0), 10]);
  const marks = bentTicks(v, 38, bend);
  const left = tickRoom(marks);
  const u = scale(along.limits.map(PLACES[along.scale]), [left + 4, width - 10]);
  const names = along.ticks.map((tick, i) => ({ value: PLACES[along.scale](tick), text: along.names[i] }));
  const axes = [...verticalAxis(marks, v, left, u.to), ...horizontalAxis(names, u, foot, width)];
  return { width, height, u, v, axes, foot, rise: -1, point: (a, b) => [a, b] };
}

// Levels whose names do not fit side by side run down the page.
function turned(along, range, { bend }, width) {
  const height = (LINE_HEIGHT + 2) * along.names.length + 24;
  const room = Math.min(Math.max(...along.names.map(textWidth)), 0.46 * width);
  const u = scale(along.limits, [2, height - 22]);
  const v = scale(range, [room + 10 + (along.rug.length ? RUG : 0), width - 10]);
  const name = createAbbreviator(along.names.map((label) => ({ label })));
  const levels = along.ticks.map((value, i) => ({ value, text: name(along.names[i], [i], room + 0.01) }));
  const axes = [
    ...verticalAxis(levels, u, room + 8, v.to, NaN),
    ...horizontalAxis(bentTicks(v, Math.min(64, (v.to - v.from) / 4), bend), v, u.to, width),
  ];
  return { width, height, u, v, axes, foot: room + 8, rise: 1, point: (a, b) => [b, a] };
}

function drawPanel({ lines }, along, { width, height, u, v, axes, foot, rise, point }, origin) {
  const place = (value) => u(PLACES[along.scale](value));
  const places = valuesOf(along).map(place);
  const gap = Math.abs(places[1] - places[0]) || u.to - u.from;
  const bars = along.rug.flatMap((first, i) => (i % 3 ? [] : [[first, ...along.rug.slice(i + 1, i + 3)]]));
  const density = ([first, last, rows]) => rows / (last - first + 1);
  const densest = Math.max(...bars.map(density));
  const half = along.count ? gap / 2 : Math.min(0.35 * gap, 12);
  const rug = bars.map((bar) => {
    const [from, to] = [Math.max(places[bar[0]] - half, u.from), Math.min(places[bar[1]] + half, u.to)];
    const top = foot + rise * Math.max(1, (RUG - 2) * Math.sqrt(density(bar) / densest));
    return `M${point(from, foot)}L${point(from, top)} ${point(to, top)} ${point(to, foot)}z`;
  });
  const shapes = lines.flatMap(({ fitted, band, dots }, i) => {
    const series = seriesOf(lines.length, i);
    const aside = along.count ? 0 : (i - (lines.length - 1) / 2) * Math.min(7, gap / (lines.length + 1));
    const trace = (values) =>
      values.map((y, k) => (Number.isFinite(y) ? point(places[k] + aside, v(y)) : null));
    const [points, low, high] = [fitted, ...band].map(trace);
    const path = (d, name) => svg("path", { d, class: `${name} ${series}` });
    const interval = along.count
      ? low && path(polyline([...low, ...high.toReversed()].filter(Boolean)), "hs-interval")
      : low && path(low.map((end, k) => (end ? `M${end}L${high[k]}` : "")).join(""), "hs-whisker");
    const residuals = dots.map(({ x, y }) => circle(point(place(x) + aside, v(y)), along.count ? 2.6 : 4.6));
    return [
      interval ?? "",
      path(residuals.join(""), "hs-residual"),
      Object.assign(
        path(
          polyline(points),
          along.count
            ? "hs-line"
            : lines.length > 1 || !along.nominal
              ? "hs-line hs-link"
              : "hs-line hs-alone",
        ),
        { fitted },
      ),
      along.count ? "" : path(points.map((each) => (each ? circle(each, 3.2) : "")).join(""), "hs-mark"),
    ];
  });
  const isMarked = along.count && origin >= along.limits[0] && origin <= along.limits[1];
  const cursor = isMarked ? svg("path", { d: `M${place(origin)} ${v.to}V${foot}`, class: "hs-cursor" }) : "";
  return svg(
    "svg",
    { width, height },
    ...axes,
    svg("path", { d: rug.join(""), class: "hs-rug" }),
    cursor,
    ...shapes,
  );
}

// The choice of the vertical axis, where the link is not the identity. Every copy shows the same choice.
function createScaleSwitch(app) {
  const { link, views } = app.data.scales;
  const node = html("select", {
    "aria-label": "Scale of the plots",
    onchange: () => app.rescale(+node.value),
  });
  const plain = [`${link === "log" ? "Log" : "Logit"} scale`, "Plain scale"];
  const choices = views[1].titles.length > 1 ? ["Odds", "Probabilities"] : plain;
  node.hidden = link === "identity";
  return { node, draw: () => offer(node, [...choices.entries()], +app.isPlain) };
}
