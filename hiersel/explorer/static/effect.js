// The effect of the term in focus at the slider's step, worked out from that step's coefficients.

const EFFECT_HEIGHT = 222;

// A variable's columns at each place of its axis, and then at each of its marks.
function columnsOf(variable) {
  if (variable.kind === "basis") return [...variable.along, ...variable.at];
  const columns = (value) =>
    variable.kind === "number" ? [value] : variable.centre.map((_, k) => +(k + 1 === value));
  return [...valuesOf(variable), ...variable.at].map(columns);
}

// Which variable runs along the axis, which has a line for each mark, and which are held.
function rolesOf(data, model, term) {
  if (term.variables.length > 1) return data.terms[term.id].roles ?? [term.variables[0]];
  const [j] = term.variables;
  const products = model.terms.filter(({ id, variables }) => variables.includes(j) && data.terms[id].roles);
  const [strongest] = products.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
  return strongest ? [j, data.terms[strongest.id].roles.find((k) => k !== j)] : [j];
}

function plotAt(data, model, roles) {
  const frames = roles.map((j) => data.variables[j]);
  const [columns, counts] = [frames.map(columnsOf), frames.map((frame) => valuesOf(frame).length)];
  const view = data.views[roles.join()] ?? {};
  const terms = model.terms.filter((term) => term.curve || term.variables.every((j) => roles.includes(j)));
  const means = terms.map(({ variables: [j] }) => [j, { columns: data.variables[j].centre, index: -1 }]);
  const settings = new Map(means);
  const set = (i, index) => settings.set(roles[i], { columns: columns[i][index], index });
  const choices = frames.slice(1).map(({ marks }, i) => (i < 2 ? [...marks.keys()] : [0]));
  const combinations = choices.reduce(
    (all, own) => all.flatMap((some) => own.map((k) => [...some, k])),
    [[]],
  );
  const lines = combinations.map((marks, line) => {
    marks.forEach((mark, i) => set(i + 1, counts[i + 1] + mark));
    const isDrawn = (k) => !view.runs || view.runs[line].filter((edge) => edge <= k).length % 2;
    const link = model.constants.map((constant, part) =>
      Array.from({ length: counts[0] }, (_, k) =>
        isDrawn(k) ? constant + linkAt(data, terms, part, set(0, k)) : NaN,
      ),
    );
    return { marks, link, bins: model.index === data.step ? view.bins?.[line] : undefined };
  });
  return { frames, lines, note: view.note };
}

function createEffect(app) {
  const { data } = app;
  const [figure, hint] = [html("div", { class: "hs-figure" }), html("div", { class: "hs-note hs-centred" })];
  const name = html("span", { class: "hs-subject" });
  const swap = html("button", { onclick: () => (turn++, draw()) }, "Swap axes");
  const choice = createScaleSwitch(app);
  let [shown, turn, width] = [null, 0, 0];

  function draw() {
    const { model } = app;
    const term = app.focus();
    if (term?.id !== shown) [shown, turn] = [term?.id, 0];
    const roles = term ? rolesOf(data, model, term).map((_, i, all) => all[(i + turn) % all.length]) : [];
    patch(name, {}, term?.label ?? "a term");
    swap.hidden = roles.length < 2;
    choice.draw();
    if (!term) {
      figure.replaceChildren();
      return patch(hint, {}, "Nothing to plot: this model has no terms.");
    }
    const outputs = outputsOf(data.scales, app.isPlain, model);
    const origin = app.origins.get(roles[0]);
    figure.replaceChildren(...drawPlot(plotAt(data, model, roles), outputs, width, EFFECT_HEIGHT, origin));
    const elsewhere = model.index !== data.step && data.variables[roles[0]].rug.length;
    const residuals = elsewhere ? `Residuals are shown at step ${data.step}. ` : "";
    patch(hint, {}, residuals + (app.term === term.id ? "" : "Click a term to plot it."));
  }

  const node = panel(
    "effect",
    "Effect of",
    [name, html("span", { class: "hs-controls" }, choice.node, swap)],
    figure,
    hint,
  );
  return { node, draw, resize: () => (width = figure.clientWidth) };
}
