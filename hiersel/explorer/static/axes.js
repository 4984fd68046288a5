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
  const spell = size >= 1e4 && size < 1e9 && stride >= 1 ? grouped : (value) => number(value, digits);
  const found = [];
  for (let k = Math.ceil(low / stride); k * stride <= high; k++) {
    found.push({ value: k * stride, text: spell(k * stride) });
  }
  return found;
}

// As `ticks`, on the scale of a link: round means, each at the place of its linear predictor.
function bentTicks(axis, gap, link) {
  if (link === "identity") return ticks(axis, gap);
  const [low, high] = [axis.low, axis.high].map(INVERSE_LINKS[link]);
  const powers = (from, to) => Array.from({ length: Math.max(to - from + 1, 0) }, (_, k) => from + k);
  const rounds = (leads, exponents) => exponents.flatMap((k) => leads.map((lead) => +`${lead}e${k}`));
  const decades = powers(
    Math.floor(Math.max(axis.low / Math.LN10, -300)),
    Math.min(axis.high / Math.LN10, 300),
  );
  const mirrored = (tails) => [...tails, 0.5, ...tails.map((tail) => 1 - tail).reverse()];
  const strides = [1, 2, 3, 5, 10, 50];
  const choices =
    link === "log"
      ? [
          [1, 2, 5],
          [1, 3],
        ]
          .map((leads) => rounds(leads, decades))
          .concat(
            strides.map((stride) =>
              rounds(
                [1],
                decades.filter((k) => k % stride === 0),
              ),
            ),
          )
      : [mirrored([...rounds([1], powers(-12, -2)), 0.05, 0.2])].concat(
          strides.map((stride) =>
            mirrored(
              rounds(
                [1],
                powers(-12, -1).filter((k) => k % stride === 0),
              ),
            ),
          ),
        );
  const inside = (means) => means.filter((mean) => low <= mean && mean <= high);
  const isRoomy = (means) => means.length <= 1 + (1.5 * Math.abs(axis.to - axis.from)) / gap;
  const means = choices.map(inside).find(isRoomy) ?? [];
  const marks =
    means.length > 2 || high > 10 * low
      ? means.map((value) => ({ value, text: number(value, value < 1 && link === "logit" ? 13 : 4) }))
      : ticks({ ...axis, low, high }, gap);
  return marks.map(({ value, text }) => ({ value: LINKS[link](value), text }));
}

function tickRoom(marks) {
  return Math.ceil(Math.max(16, ...marks.map(({ text }) => textWidth(text)))) + 10;
}

function verticalAxis(marks, y, left, right, zero = 0) {
  return marks.flatMap(({ value, text }) => [
    svg("path", { d: `M${left} ${y(value)}H${right}`, class: value === zero ? "hs-zero" : "hs-grid" }),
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
