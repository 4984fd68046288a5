// The explorer: its state, the panels that show it, and the entry point for anywidget.

const OWN_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End", "Escape"];

// Whether a key is the explorer's, or one of its controls'. JupyterLab gets all the others.
function isOwnKey({ key, target, altKey, ctrlKey, metaKey, shiftKey }) {
  if (altKey || ctrlKey || metaKey) return false;
  if (key.length === 1 && target.matches("select, input[type=number]")) return true;
  const isPress = ["Enter", " "].includes(key) && target.matches("button, select, summary");
  return !shiftKey && (isPress || OWN_KEYS.includes(key));
}

// The path, the graph, the table and the effect plot, which follow the slider.
function createWalk(app, root, onStep) {
  const { data } = app;
  const last = data.steps.length - 1;
  Object.assign(app, {
    term: null,
    hovered: null,
    origins: new Map(),
    abbreviate: createAbbreviator(data.variables),
    redraw() {
      if (app.width) for (const part of parts) part.draw();
    },
    show(index) {
      if (index === app.model?.index) return;
      app.model = modelAt(data, index);
      app.redraw();
    },
    // Any move but the player's own stops it.
    go(wanted, isPlaying = false) {
      if (!isPlaying) stepper.stop();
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
  });

  const stepper = createStepper(app);
  const panels = [createPaths, createGraph, createTable, createEffect].map((create) => create(app));
  const formula = createFormula(app);
  const parts = [stepper, ...panels, formula];
  const tooltip = createTooltip(root);

  root.addEventListener("keydown", (event) => {
    if (event.target.matches("input, select") || !isOwnKey(event)) return;
    const now = app.model.index;
    const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
    if (wanted !== undefined) app.go(wanted);
    else if (event.key === "Escape") app.pick(null);
    else return;
    event.preventDefault();
  });

  const node = html(
    "div",
    { class: "hs-walk" },
    html(
      "div",
      { class: "hs-header" },
      heading("The path of the search", 2),
      html("span", { class: "hs-note" }, `The findings above are those of step ${data.step}.`),
    ),
    stepper.node,
    html("div", { class: "hs-panels" }, ...panels.map(({ node }) => node)),
    formula.node,
  );
  return {
    node,
    resize: () => parts.forEach((part) => part.resize?.()),
    draw: app.redraw,
    stop: stepper.stop,
  };
}

// A model with no path has only its findings.
function mount(container, data, step, onStep = () => {}) {
  const root = html("div", { class: "hs-root tex2jax_ignore mathjax_ignore", tabindex: 0 });
  fill(root, { role: "group", "aria-label": "Path explorer", "data-theme": data.theme }, []);
  const draw = () => views.forEach((view) => view.draw());
  const app = { data, width: 0, isPlain: false, rescale: (isPlain) => ((app.isPlain = isPlain), draw()) };
  const walk = data.steps && createWalk(app, root, onStep);
  const views = [createFindings(app), walk].filter(Boolean);
  app.show?.(step);
  const title = heading(html("code", { title: data.title }, data.title), 1);
  const header = html(
    "div",
    { class: "hs-header" },
    title,
    html("span", { class: "hs-note" }, data.description),
  );
  root.prepend(header, ...views.map(({ node }) => node));

  // JupyterLab looks for this attribute on the target, and hears of a key later than the window does.
  const claim = (event) =>
    root.contains(event.target) &&
    event.target.toggleAttribute("data-lm-suppress-shortcuts", isOwnKey(event));
  addEventListener("keydown", claim, true);

  // Also the first drawing: a notebook attaches an output only after rendering it. The gauge has no height,
  // since drawing changes the root's, and an observer may not change what it observes.
  const gauge = root.appendChild(html("div"));
  const observer = new ResizeObserver(() => {
    if (gauge.clientWidth === app.width || !(app.width = gauge.clientWidth)) return;
    walk?.resize();
    draw();
  });
  observer.observe(gauge);
  container.append(root);
  const close = () => (observer.disconnect(), walk?.stop(), removeEventListener("keydown", claim, true));
  return { show: app.show, close };
}

export default {
  render({ model, el }) {
    const view = mount(el, model.get("_payload"), model.get("step"), (step) => {
      model.set("step", step);
      model.save_changes();
    });
    model.on("change:step", () => view.show?.(model.get("step")));
    // For as long as this view is on the page, it hides the static picture that stands in for it.
    el.append(html("style", {}, `.hs-snapshot-${model.get("_snapshot")} { display: none; }`));
    return view.close;
  },
};
