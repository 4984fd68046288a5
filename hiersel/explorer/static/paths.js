// The coefficient paths and the criterion: two charts on one axis of steps.

const PATHS_HEIGHT = 262;
const CRITERION_HEIGHT = 116;
const MOST_LABELS = 14;

// How to draw the criterion so that the steps near its lowest point can be told apart.
function scoresOf({ name, values, errors }, chosen) {
  const each = (change) => values.map((value, k) => (value === null ? null : change(value, k)));
  if (errors) {
    // An overfitted step can predict so badly that it would flatten the rest.
    const ceiling = values[0] + Math.max(values[0] - values[chosen], 4 * errors[chosen]);
    const [lower, upper] = [-1, 1].map((sign) => each((value, k) => value + sign * errors[k]));
    const range = extent(
      [...lower, ...upper].map((value) => Math.min(value ?? NaN, ceiling)),
      0.1,
    );
    return { title: `${name} ± 1 s.e.`, heights: values, lower, upper, range, ticks: (y) => ticks(y, 26) };
  }
  // Only differences of an information criterion mean anything, and they span orders of magnitude.
  const lowest = Math.min(...values.filter((value) => value !== null));
  const height = (excess) => Math.asinh(excess / 4);
  const heights = each((value) => height(value - lowest));
  const range = extent([0, height(10), ...heights], 0.1);
  const powers = ({ high }) => {
    const stride = Math.ceil(high / 10);
    const excesses = [0, ...[1, 2, 3, 4].map((k) => 10 ** (k * stride))];
    return excesses
      .map((excess) => ({ value: height(excess), text: number(excess) }))
      .filter(({ value }) => value < high);
  };
  return { title: `${name} above its lowest`, heights, lower: [], upper: [], range, ticks: powers };
}

function createPaths(app) {
  const { data } = app;
  const last = data.steps.length - 1;
  const series = data.terms.map(() => new Float64Array(last + 1));
  data.steps.forEach((step, k) => step.terms.forEach((id, i) => (series[id][k] = step.sizes[i])));
  const peaks = series.map((sizes) => sizes.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a)));
  const styles = data.terms.map((term, id) => styleOf(term, peaks[id]));
  const scores = scoresOf(data.criterion, data.chosen);
  let x, y, score, width;

  // The lines are drawn once, in a layer of their own. A step only moves the veil and the labels above it.
  const lines = svg("svg", { height: PATHS_HEIGHT, class: "hs-still", "aria-hidden": true });
  const veil = html("div", { class: "hs-veil" });
  const [cursor, highlight] = [svg("path", { class: "hs-cursor" }), svg("path")];
  const [markLayer, labelLayer] = [svg("g"), svg("g")];
  const over = svg("svg", { height: PATHS_HEIGHT, role: "img", "aria-label": "Coefficient paths" });
  over.append(cursor, highlight, markLayer, labelLayer);
  const chart = html("div", { class: "hs-stack" }, lines, veil, over);

  const curve = svg("g");
  const [scoreCursor, scoreMark] = [
    svg("path", { class: "hs-cursor" }),
    svg("circle", { r: 3.5, class: "hs-now" }),
  ];
  const criterion = svg("svg", { height: CRITERION_HEIGHT, class: "hs-criterion", role: "img" });
  fill(criterion, { "aria-label": `${data.criterion.name} by step` }, [scoreCursor, curve, scoreMark]);

  const showMarks = shapes(markLayer);
  const showLabels = pool(
    labelLayer,
    () => svg("g", {}, svg("path"), svg("rect"), svg("text")),
    (node, label) => {
      const { id, left, text, at } = label;
      patch(node, { class: `hs-label ${styles[id]}${id === app.term ? " hs-picked" : ""}` });
      patch(node.firstChild, { d: `M${left + 5} ${label.y}L${left + 17} ${at}h2` });
      patch(node.children[1], {
        x: left + 19,
        y: at - 7.5,
        width: textWidth(text) + 7,
        height: LINE_HEIGHT,
        rx: 3,
      });
      patch(node.lastChild, { x: left + 22, y: at + 4 }, text);
    },
  );

  // Only the stretch in which the term is in the model, from zero and back to zero.
  function trace(id) {
    const sizes = series[id];
    const shown = (k) => sizes[k] || sizes[k - 1] || sizes[k + 1];
    return polyline(Array.from(sizes, (size, k) => (shown(k) ? [x(k), y(size)] : null)));
  }

  function resize() {
    width = chart.clientWidth;
    y = scale(extent([0, ...data.steps.flatMap((step) => step.sizes)]), [PATHS_HEIGHT - 8, 10]);
    score = scale(scores.range, [CRITERION_HEIGHT - 22, 10]);
    const [sizeTicks, scoreTicks] = [ticks(y, 48), scores.ticks(score)];
    const left = tickRoom([...sizeTicks, ...scoreTicks]);
    const longest = data.terms.reduce((most, term) => Math.max(most, textWidth(term.label)), 20);
    x = scale([0, last], [left + 6, width - Math.min(longest + 28, 0.3 * width)]);

    const ordered = [...styles.keys()].sort((a, b) => (styles[b] === "hs-main") - (styles[a] === "hs-main"));
    lines.replaceChildren(
      ...verticalAxis(sizeTicks, y, left, x.to),
      ...ordered.map((id) => svg("path", { d: trace(id), class: `hs-line ${styles[id]}` })),
    );
    const points = (list) => list.map((v, k) => (v === null ? null : [x(k), Math.max(score(v), 1)]));
    const band = [...points(scores.upper), ...points(scores.lower).reverse()].filter(Boolean);
    const passedOver = points(scores.heights).filter((place, k) => place && !data.steps[k].eligible);
    const crosses = passedOver.map((place) => `M${place}m-2.5-2.5l5 5m0-5l-5 5`).join("");
    const best = scores.heights[data.chosen];
    curve.replaceChildren(
      ...verticalAxis(scoreTicks, score, left, x.to),
      ...horizontalAxis(ticks(x, 56, 1), x, score.from, width),
      svg("text", { x: x.to + 22, y: score.from + 16, class: "hs-tick" }, "step"),
      svg("path", { d: polyline(band), class: "hs-band" }),
      svg("path", {
        d: polyline(points(scores.heights).map((p) => (p?.[1] > 1 ? p : null))),
        class: "hs-score",
      }),
      svg("path", { d: crosses, class: "hs-cross" }),
      ...(best === null
        ? []
        : [svg("circle", { cx: x(data.chosen), cy: score(best), r: 6.5, class: "hs-chosen" })]),
    );
  }

  function draw() {
    const { model } = app;
    const left = x(model.index);
    veil.style.transform = `translateX(${left}px)`;
    patch(cursor, { d: `M${left} 0V${PATHS_HEIGHT}` });
    patch(scoreCursor, { d: `M${left} 0V${score.from}` });
    const value = scores.heights[model.index];
    patch(scoreMark, { cx: left, cy: value === null || value > score.high ? -9 : score(value) });

    const mark = ({ id, size, variables }) => ({
      d: variables.length > 1 ? `M${left} ${y(size)}m-4 0l4-4 4 4-4 4z` : circle([left, y(size)], 3),
      name: `hs-mark ${styles[id]}`,
    });
    showMarks(model.terms.map(mark));

    // There is room for only so many names: the picked term, the newest, and the largest of each kind.
    const bySize = model.terms.toSorted((a, b) => Math.abs(b.size) - Math.abs(a.size));
    const newest = model.changes.flatMap((change) => change.terms).slice(0, 3);
    const first = [app.term, ...newest].map((id) => model.byId.get(id)).filter(Boolean);
    const products = bySize.filter((term) => term.variables.length > 1).slice(0, 6);
    const named = [...new Set([...first, ...products, ...bySize])].slice(0, MOST_LABELS);
    const room = Math.min(width - left - 26, 260);
    const labels = named.map(({ id, label, variables, size }) => {
      return { id, left, y: y(size), text: app.abbreviate(label, variables, room) };
    });
    showLabels(spread(labels, 9, PATHS_HEIGHT - 9));
    point();
  }

  function point() {
    const id = app.hovered ?? app.term;
    patch(highlight, { d: id === null ? "" : trace(id), class: `hs-line hs-bold ${styles[id] ?? ""}` });
  }

  function locate(event) {
    const frame = event.currentTarget.getBoundingClientRect();
    const position = Math.max(0, Math.min(x.invert(event.clientX - frame.left), last));
    const label = event.target.closest(".hs-label")?.item;
    if (label) return { step: app.model.index, id: label.id };
    const [before, after] = [Math.floor(position), Math.ceil(position)];
    let [id, nearest] = [null, event.currentTarget === over ? 7 : 0];
    series.forEach((sizes, candidate) => {
      const size = sizes[before] + (position - before) * (sizes[after] - sizes[before]);
      const distance = Math.abs(y(size) - (event.clientY - frame.top));
      if (size && distance < nearest) [id, nearest] = [candidate, distance];
    });
    return { step: Math.round(position), id };
  }

  function choose(event) {
    const { step, id } = locate(event);
    app.go(step);
    if (id !== null) app.pick(id);
  }

  // A finger may be about to scroll the page. It counts once it lifts, or has moved sideways.
  let touch = null;
  for (const target of [over, criterion]) {
    target.addEventListener("pointerdown", (event) => {
      touch = event.pointerType === "mouse" ? null : event;
      if (event.button) return;
      if (!event.target.closest(".hs-label")) target.setPointerCapture(event.pointerId);
      if (!touch) choose(event);
    });
    target.addEventListener("pointerup", (event) => touch && choose(event));
    target.addEventListener("pointermove", (event) => {
      if (touch && event.buttons) {
        const [across, down] = [event.clientX - touch.clientX, event.clientY - touch.clientY].map(Math.abs);
        if (across < Math.max(10, 2 * down)) return;
        touch = null;
      }
      const { step, id } = locate(event);
      if (target.hasPointerCapture(event.pointerId)) {
        app.hover(null);
        app.go(step);
      } else if (id === null) app.hover(null, event, [`Step ${step}`, describeStep(data, step)]);
      else app.hover(id, event, describeTerm(data, modelAt(data, step), id));
    });
    target.addEventListener("pointerleave", () => app.hover(null));
  }

  const names = {
    "hs-main": "main effect",
    "hs-positive": "product +",
    "hs-negative": "−",
    "hs-unsigned": "no sign",
  };
  const keys = Object.entries(names)
    .filter(([style]) => style !== "hs-unsigned" || styles.includes(style))
    .map(([style, text]) => key(style, text));
  const ring = svg(
    "svg",
    { width: 14, height: 14 },
    svg("circle", { cx: 7, cy: 7, r: 5, class: "hs-chosen" }),
  );
  const scoreHead = html(
    "div",
    { class: "hs-head" },
    heading(scores.title, 3),
    data.steps.some((step) => !step.eligible) ? html("span", { class: "hs-key" }, "× over max_terms") : "",
    html("span", { class: "hs-key" }, ring, `chosen: step ${data.chosen}`),
  );
  return {
    node: panel("paths", "Standardised coefficients", [keyRow(keys)], chart, scoreHead, criterion),
    resize,
    draw,
    point,
  };
}
