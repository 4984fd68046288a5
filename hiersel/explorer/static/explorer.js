// The explorer: its state, the panels that show it, and the entry point for anywidget.

function mount(container, data, step, onStep = () => {}) {
  // JupyterLab would otherwise take the arrow keys for itself.
  const root = html("div", { class: "hs-root", tabindex: 0, "data-lm-suppress-shortcuts": true });
  fill(root, { role: "group", "aria-label": "Path explorer", "data-theme": data.theme }, []);
  const last = data.steps.length - 1;
  let width = 0;

  const app = {
    data,
    model: modelAt(data, step),
    term: null,
    hovered: null,
    origins: new Map(),
    abbreviate: createAbbreviator(data.variables),
    redraw() {
      if (width) for (const part of parts) part.draw();
    },
    show(index) {
      if (index === app.model.index) return;
      app.model = modelAt(data, index);
      app.redraw();
    },
    go(wanted) {
      const index = Math.max(0, Math.min(wanted, last));
      if (index === app.model.index) return;
      app.show(index);
      onStep(index);
    },
    pick(id) {
      app.term = id;
      app.redraw();
    },
    hover(id, event, lines) {
      app.hovered = id;
      tooltip(event, lines);
      for (const part of parts) part.point?.();
    },
    // The picked term while it is in the model, or else the largest of the highest order.
    focus() {
      const rank = (term) => new Set(term.variables).size + term.variables.length;
      const better = (a, b) => ((rank(b) - rank(a) || Math.abs(b.size) - Math.abs(a.size)) > 0 ? b : a);
      return app.model.byId.get(app.term) ?? app.model.terms.reduce(better, app.model.terms[0]);
    },
  };

  const stepper = createStepper(app);
  const panels = [createPaths, createGraph, createTable, createEffect].map((create) => create(app));
  const formula = createFormula(app);
  const parts = [stepper, ...panels, formula];
  const title = html("code", { title: data.title }, data.title);
  root.append(
    html("div", { class: "hs-header" }, title, html("span", { class: "hs-note" }, data.description)),
    stepper.node,
    html("div", { class: "hs-panels" }, ...panels.map(({ node }) => node)),
    formula.node,
  );
  const tooltip = createTooltip(root);

  root.addEventListener("keydown", (event) => {
    if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
    const now = app.model.index;
    const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
    if (wanted !== undefined) app.go(wanted);
    else if (event.key === "Escape") app.pick(null);
    else return;
    event.preventDefault();
  });

  // Also the first drawing: a notebook attaches an output only after rendering it.
  const observer = new ResizeObserver(() => {
    if (root.clientWidth === width) return;
    width = root.clientWidth;
    if (!width) return;
    for (const part of parts) part.resize?.();
    app.redraw();
  });
  observer.observe(root);
  container.append(root);
  return { show: app.show, close: () => (observer.disconnect(), stepper.stop()) };
}

export default {
  render({ model, el }) {
    const view = mount(el, model.get("_payload"), model.get("step"), (step) => {
      model.set("step", step);
      model.save_changes();
    });
    model.on("change:step", () => view.show(model.get("step")));
    return view.close;
  },
};
