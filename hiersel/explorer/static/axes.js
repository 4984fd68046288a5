// Scales, ticks, grid lines and outlines for the charts.

function scale([low, high], [from, to]) {
  const slope = (to - from) / (high - low || 1);
  const map = (value) => Math.round(10 * (from + (value - low) * slope)) / 10;
  return Object.assign(map, { low, high, from, to, invert: (pixel) => low + (pixel - from) / slope });
}

// The range of the values, with a margin, and never of zero width.
function extent(values, margin = 0.06) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) low = high = 0;
  const size = Math.max(Math.abs(low), Math.abs(high));
  const pad = high - low > 1e-12 * size ? margin * (high - low) : 0.1 * size || 1.2;
  return [low - pad, high + pad];
}

// Round values about `gap` pixels apart, with as many digits as it takes to tell them apart.
function ticks({ low, high, from, to }, gap, least = 0) {
  const rough = (high - low) / Math.max(Math.abs(to - from) / gap, 2) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const stride = Math.max(least, power * [1, 2, 5, 10].find((k) => k * power >= 0.8 * rough));
  const size = Math.max(Math.abs(low), Math.abs(high), stride);
  const digits = Math.floor(Math.log10(size)) - Math.floor(Math.log10(stride)) + 1;
  const found = [];
  for (let k = Math.ceil(low / stride); k * stride <= high; k++) {
    found.push({ value: k * stride, text: number(k * stride, digits) });
  }
  return found;
}

// As `ticks`, for days since 1970-01-01: the starts of years, months, days, minutes or seconds, in ISO 8601.
function dateTicks({ low, high, from, to }, gap) {
  const rough = (high - low) / Math.max(Math.abs(to - from) / gap, 2);
  const seconds = [1, 10, 30, 60, 300, 900, 3600, 10800, 21600, 43200].map((k) => k / 86400);
  const days = [...seconds, 1, 2, 7, 14].find((k) => k >= rough);
  const months = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200].find((k) => 30.5 * k >= rough) ?? 12000;
  const dayOf = (k) => (days ? k * days : new Date(0).setUTCFullYear(0, k * months) / 864e5);
  const length = days ? (days >= 1 ? 10 : days >= seconds[3] ? 16 : 19) : months < 12 ? 7 : 4;
  const first = days ? low / days : (12 * new Date(low * 864e5).getUTCFullYear()) / months;
  const found = [];
  for (let k = Math.floor(first); dayOf(k) <= high; k++) {
    const text = new Date(Math.round(dayOf(k) * 864e5)).toISOString().slice(0, length).replace("T", " ");
    if (dayOf(k) >= low) found.push({ value: dayOf(k), text });
  }
  return found;
}

function tickRoom(marks) {
  return Math.ceil(Math.max(16, ...marks.map(({ text }) => textWidth(text)))) + 10;
}

function verticalAxis(marks, y, left, right) {
  return marks.flatMap(({ value, text }) => [
    svg("path", { d: `M${left} ${y(value)}H${right}`, class: value ? "hs-grid" : "hs-zero" }),
    svg("text", { x: left - 7, y: y(value) + 4, "text-anchor": "end", class: "hs-tick" }, text),
  ]);
}

// Leaves out a label that would touch the last one or run off the chart.
function horizontalAxis(marks, x, baseline, width) {
  let edge = -8;
  return marks.flatMap(({ value, text }) => {
    const half = textWidth(text) / 2;
    if (x(value) - half < edge + 6 || x(value) + half > width) return [];
    edge = x(value) + half;
    return svg("text", { x: x(value), y: baseline + 16, "text-anchor": "middle", class: "hs-tick" }, text);
  });
}

// A line through the points, broken at each null.
function polyline(points) {
  return points
    .map((point, i) => (point ? `${points[i - 1] ? "L" : "M"}${point[0]} ${point[1]}` : ""))
    .join("");
}

function circle([x, y], r) {
  return `M${x} ${y}m${-r} 0a${r} ${r} 0 10${2 * r} 0a${r} ${r} 0 10${-2 * r} 0`;
}

// A share of a circle, clockwise from the top.
function arc([x, y], r, share) {
  const angle = 2 * Math.PI * Math.min(share, 0.999);
  return `M${x} ${y - r}A${r} ${r} 0 ${+(share > 0.5)} 1 ${x + r * Math.sin(angle)} ${y - r * Math.cos(angle)}`;
}
