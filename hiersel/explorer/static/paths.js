// The coefficient paths and the criterion: two charts on one axis of steps.

const PATHS_HEIGHT = 262;
const CRITERION_HEIGHT = 104;

function createPaths(app) {
  const { data } = app;
  const last = data.steps.length - 1;
  const series = data.terms.map(() => new Float64Array(last + 1));
  data.steps.forEach((step, k) => step.terms.forEach((id, i) => (series[id][k] = step.sizes[i])));
  const peaks = series.map((sizes) => sizes.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a)));
  const styles = data.terms.map((term, id) => styleOf(term, peaks[id]));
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
  const [scoreCursor, scoreMark] = [svg("path", { class: "hs-cursor" }), svg("circle", { r: 3.5, class: "hs-now" })];
  const criterion = svg("svg", { height: CRITERION_HEIGHT, class: "hs-criterion", role: "img" });
  fill(criterion, { "aria-label": `${data.criterion.name} by step` }, [scoreCursor, curve, scoreMark]);

  const showMarks = pool(markLayer, () => svg("path"), (node, { id, d }) => {
    patch(node, { d, class: `hs-mark ${styles[id]}` });
  });
  const showLabels = pool(labelLayer, () => svg("g", {}, svg("path"), svg("text")), (node, label) => {
    const { id, left, text, at } = label;
    patch(node, { class: `hs-label ${styles[id]}${id === app.term ? " hs-picked" : ""}` });
    patch(node.firstChild, { d: `M${left + 5} ${label.y}L${left + 17} ${at}h2` });
    patch(node.lastChild, { x: left + 22, y: at + 4 }, text);
  });

  // Only the stretch in which the term is in the model, from zero and back to zero.
  function trace(id) {
    const sizes = series[id];
    const shown = (k) => sizes[k] || sizes[k - 1] || sizes[k + 1];
    return polyline(Array.from(sizes, (size, k) => (shown(k) ? [x(k), y(size)] : null)));
  }

  function resize() {
    width = chart.clientWidth;
    y = scale(extent([0, ...data.steps.flatMap((step) => step.sizes)]), [PATHS_HEIGHT - 4, 6]);
    const { values, errors } = data.criterion;
    const ends = (sign) => values.map((value, k) => (value === null ? null : value + sign * (errors?.[k] ?? 0)));
    // Overfitted steps can score so badly that they would flatten the part of the curve that matters.
    const [best, start] = [values[data.chosen], values[0]];
    const ceiling = start > best ? start + 1.5 * (start - best) : Infinity;
    const visible = [...ends(-1), ...ends(1)].map((value) => (value === null ? null : Math.min(value, ceiling)));
    score = scale(extent(visible, 0.12), [CRITERION_HEIGHT - 22, 6]);
    const [sizeTicks, scoreTicks] = [ticks(y, 48), ticks(score, 30)];
    const left = tickRoom([...sizeTicks, ...scoreTicks]);
    const longest = data.terms.reduce((most, term) => Math.max(most, textWidth(term.label)), 20);
    x = scale([0, last], [left + 6, width - Math.min(1.1 * longest + 26, 0.3 * width)]);

    const ordered = [...styles.keys()].sort((a, b) => (styles[b] === "hs-main") - (styles[a] === "hs-main"));
    lines.replaceChildren(
      ...verticalAxis(sizeTicks, y, left, x.to),
      ...ordered.map((id) => svg("path", { d: trace(id), class: `hs-line ${styles[id]}` })),
    );
    const points = (list) => list.map((v, k) => (v === null ? null : [x(k), Math.max(score(v), 1)]));
    const band = errors ? [...points(ends(1)), ...points(ends(-1)).reverse()].filter(Boolean) : [];
    curve.replaceChildren(
      ...verticalAxis(scoreTicks, score, left, x.to),
      ...horizontalAxis(ticks(x, 56, 1), x, score.from, width),
      svg("text", { x: x.to + 22, y: score.from + 16, class: "hs-tick" }, "step"),
      svg("path", { d: polyline(band), class: "hs-band" }),
      svg("path", { d: polyline(points(values).map((p) => (p?.[1] > 1 ? p : null))), class: "hs-score" }),
      ...(best === null ? [] : [svg("circle", { cx: x(data.chosen), cy: score(best), r: 6.5, class: "hs-chosen" })]),
    );
  }

  function draw() {
    const { model } = app;
    const left = x(model.index);
    veil.style.transform = `translateX(${left}px)`;
    patch(cursor, { d: `M${left} 0V${PATHS_HEIGHT}` });
    patch(scoreCursor, { d: `M${left} 0V${score.from}` });
    const value = data.criterion.values[model.index];
    patch(scoreMark, { cx: left, cy: value === null || value > score.high ? -9 : score(value) });

    const outlines = new Map();
    for (const { id, size, variables } of model.terms) {
      const shape = variables.length > 1 ? "m-4 0l4-4 4 4-4 4z" : "m-3 0a3 3 0 106 0a3 3 0 10-6 0";
      const earlier = outlines.get(styles[id])?.d ?? "";
      outlines.set(styles[id], { id, d: `${earlier}M${left} ${y(size)}${shape}` });
    }
    showMarks([...outlines.values()]);

    const weight = (term) => (term.id === app.term ? Infinity : Math.abs(term.size));
    const largest = model.terms.toSorted((a, b) => weight(b) - weight(a)).slice(0, 14);
    const room = Math.min(width - left - 24, 260) / 1.1; // the picked label is bold
    const labels = largest.map(({ id, label, size }) => ({ id, left, y: y(size), text: shorten(label, room) }));
    showLabels(spread(labels, 9, PATHS_HEIGHT - 9));
    point();
  }

  function point() {
    const id = app.hovered ?? app.term;
    patch(highlight, { d: id === null ? "" : trace(id), class: `hs-line hs-bold ${styles[id]}` });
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

  for (const target of [over, criterion]) {
    target.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      const { step, id } = locate(event);
      if (!event.target.closest(".hs-label")) target.setPointerCapture(event.pointerId);
      app.go(step);
      if (id !== null) app.pick(id);
    });
    target.addEventListener("pointermove", (event) => {
      const { step, id } = locate(event);
      if (target.hasPointerCapture(event.pointerId)) {
        app.hover(null);
        app.go(step);
      } else if (id === null) app.hover(null, event, [`Step ${step}`, describeStep(data, step)]);
      else app.hover(id, event, describeTerm(data, modelAt(data, step), id));
    });
    target.addEventListener("pointerleave", () => app.hover(null));
  }

  const names = { "hs-main": "main effect", "hs-positive": "product +", "hs-negative": "product −" };
  const keys = Object.entries({ ...names, "hs-unsigned": "product, no sign" })
    .filter(([style]) => styles.includes(style))
    .map(([style, text]) => key(style, text));
  const ring = svg("svg", { width: 14, height: 14 }, svg("circle", { cx: 7, cy: 7, r: 5, class: "hs-chosen" }));
  const scoreHead = html(
    "div",
    { class: "hs-head" },
    html("div", { class: "hs-title" }, data.criterion.name + (data.criterion.errors ? " ± 1 s.e." : "")),
    html("span", { class: "hs-key" }, ring, `chosen: step ${data.chosen}`),
  );
  return { node: panel("paths", "Standardised coefficients", keys, chart, scoreHead, criterion), resize, draw, point };
}
