// The effect plot: the fitted response against one variable, at several values or levels of another.

const EFFECT_HEIGHT = 246;
const MOST_LINES = 6;

// The places at which a variable is drawn along the horizontal axis, with its columns at each.
function sweepOf({ sweep, slices }) {
  if (!sweep) return slices.map(({ columns }, value) => ({ value, columns }));
  const [count, pieces] = [40, sweep.values.length - 1];
  return Array.from({ length: count + 1 }, (_, i) => {
    const k = Math.min(Math.floor((i * pieces) / count), pieces - 1);
    const between = (a, b) => a + ((i * pieces) / count - k) * (b - a);
    const columns = sweep.columns[k].map((value, c) => between(value, sweep.columns[k + 1][c]));
    return { value: between(sweep.values[k], sweep.values[k + 1]), columns };
  });
}

function commonest(slices) {
  const kept = new Set(slices.toSorted((a, b) => b.share - a.share).slice(0, MOST_LINES));
  return slices.filter((slice) => kept.has(slice));
}

function createEffect(app) {
  const { data } = app;
  const chart = svg("svg", { height: EFFECT_HEIGHT, role: "img" });
  const [legend, note] = [html("div", { class: "hs-legend" }), html("div", { class: "hs-note hs-clamp" })];
  const name = html("span", { class: "hs-subject" });
  const swap = html("button", { onclick: () => change({ turn: view.turn + 1, slice: 0 }) }, "Swap axes");
  const third = html("select", { onchange: () => change({ slice: +third.value }) });
  let view = { id: null, turn: 0, slice: 0 };
  let width;

  function change(changes) {
    view = { ...view, ...changes };
    draw();
  }

  // Which variable runs along the axis, which gets a line per value, and which are held at one value.
  function rolesOf(term) {
    const own = [...new Set(term.variables)];
    const detail = (j) => (data.variables[j].sweep ? 1000 : 0) + data.variables[j].slices.length;
    const roles = own.length > 1 ? own.sort((a, b) => detail(b) - detail(a)) : own;
    if (own.length === 1) roles.push(...partnersOf(app.model, own[0]).slice(0, 1));
    return roles.map((_, i) => roles[(i + view.turn) % roles.length]);
  }

  function draw() {
    const term = app.focus();
    if (term?.id !== view.id) view = { id: term?.id, turn: 0, slice: 0 };
    const roles = term ? rolesOf(term) : [];
    const [along, by, ...held] = roles;
    const room = (width - 155) / 1.25; // beside the title and the button, in bold
    patch(
      name,
      { title: term?.label ?? "" },
      term ? app.abbreviate(term.label, term.variables, room) : "a term",
    );
    [swap.hidden, third.hidden] = [by === undefined, !held.length];
    if (!term) {
      const message = { x: width / 2, y: EFFECT_HEIGHT / 2, "text-anchor": "middle", class: "hs-tick" };
      chart.replaceChildren(svg("text", message, "Nothing to plot: this model has no terms"));
      legend.replaceChildren();
      return patch(note, {}, "");
    }

    const fixed = held.map((j, i) => [j, data.variables[j].slices[i ? 0 : view.slice]]);
    if (held.length) {
      const { axis: label, slices } = data.variables[held[0]];
      offer(
        third,
        slices.map((slice, i) => [i, `${label} = ${slice.label}`]),
        view.slice,
      );
      patch(third, { "aria-label": `Value of ${label}` });
    }
    const points = sweepOf(data.variables[along]);
    const slices = by === undefined ? [{ label: "" }] : commonest(data.variables[by].slices);
    const involved = app.model.terms.filter((t) => t.curve || t.variables.every((j) => roles.includes(j)));
    const means = involved.map(({ variables: [j] }) => [j, data.variables[j].centre]);
    const model = { constant: app.model.constant, terms: involved };
    const curves = slices.map((slice) => {
      const settings = new Map([...means, ...fixed.map(([j, { columns }]) => [j, columns])]);
      if (slice.columns) settings.set(by, slice.columns);
      return points.map(({ columns }) => fittedAt(data, model, settings.set(along, columns)));
    });
    plot(along, points, curves);

    const levelName = createAbbreviator(slices);
    const keys = slices.map((slice, i) =>
      key(`hs-series-${i}`, levelName(slice.label, [i], 0.3 * width - 24)),
    );
    legend.replaceChildren(
      ...(by === undefined
        ? []
        : [html("b", {}, app.abbreviate(data.variables[by].axis, [by], 0.7 * width)), ...keys]),
    );
    const notes = fixed.slice(1).map(([j, slice]) => `${data.variables[j].axis} = ${slice.label}.`);
    if (slices.length < data.variables[by]?.slices.length) notes.push(`The ${MOST_LINES} commonest levels.`);
    if (data.variables[along].sweep?.bulk) notes.push("Shaded: the middle 80% of rows.");
    notes.push(`Other variables are at their means${data.offset ? ", the offset at zero" : ""}.`);
    patch(note, {}, [...notes, app.term === term.id ? "" : "Click a term to plot it."].join(" "));
  }

  function plot(along, points, curves) {
    const { axis: label, sweep, slices } = data.variables[along];
    const y = scale(extent(curves.flat()), [EFFECT_HEIGHT - 40, 22]);
    const marks = ticks(y, 44);
    const left = tickRoom(marks);
    const ends = sweep ? [points[0].value, points.at(-1).value] : [-0.5, points.length - 0.5];
    const x = scale(ends, [left + 4, width - 12]);
    const room = Math.max((x.to - x.from) / points.length - 8, 56);
    const levelName = createAbbreviator(slices);
    const levels = () =>
      slices.map((slice, value) => ({ value, text: levelName(slice.label, [value], room) }));
    const names = sweep ? (sweep.dates ? dateTicks : ticks)(x, 76) : levels();
    const lines = curves.flatMap((fitted, i) => {
      const places = fitted.map((v, k) => (Number.isFinite(v) ? [x(points[k].value), y(v)] : null));
      const line = svg("path", {
        d: polyline(places),
        class: `hs-line hs-series-${i}${sweep ? "" : " hs-link"}`,
      });
      const dots = places.map((place, k) => {
        if (sweep || !place) return "";
        const title = svg("title", {}, `${slices[k].label}: ${number(fitted[k])}`);
        return svg("circle", { cx: place[0], cy: place[1], r: 4, class: `hs-mark hs-series-${i}` }, title);
      });
      return [Object.assign(line, { fitted }), ...dots];
    });
    const origin = app.origins.get(along);
    const shifted = origin >= x.low && origin <= x.high;
    patch(chart, { "aria-label": `${data.response} against ${label}` });
    const axisName = { x: (x.from + x.to) / 2, y: EFFECT_HEIGHT - 5, "text-anchor": "middle" };
    const [from, to] = sweep?.bulk?.map(x) ?? [0, 0];
    chart.replaceChildren(
      svg("rect", { x: from, y: y.to, width: to - from, height: y.from - y.to, class: "hs-bulk" }),
      ...verticalAxis(marks, y, left, x.to),
      ...horizontalAxis(names, x, y.from, width),
      svg("path", { d: shifted ? `M${x(origin)} ${y.to}V${y.from}` : "", class: "hs-cursor" }),
      svg("text", { x: 1, y: 12 }, shorten(data.response, width - 2)),
      svg("text", axisName, app.abbreviate(label, [along], x.to - x.from)),
      ...lines,
    );
  }

  const node = panel(
    "effect",
    "Effect of",
    [name, swap],
    chart,
    html("div", { class: "hs-below" }, legend, third),
    note,
  );
  return { node, draw, resize: () => (width = chart.clientWidth) };
}
