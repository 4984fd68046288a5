// The step slider, what changed at the step, and the step's formula.

const PLAY_SECONDS = 12;

function describeStep(data, index) {
  const { terms, lambda } = data.steps[index];
  const score = `${data.criterion.name} ${number(data.criterion.values[index], 5)}`;
  return [counted(terms.length, "term"), ...(lambda === null ? [] : [`λ ${number(lambda, 3)}`]), score].join(
    " · ",
  );
}

function createStepper(app) {
  const { data } = app;
  const last = data.steps.length - 1;
  const slider = html("input", { type: "range", min: 0, max: last, step: 1, "aria-label": "Step" });
  slider.addEventListener("input", () => app.go(slider.valueAsNumber));
  const icon = svg("path");
  const play = html(
    "button",
    { class: "hs-play", onclick: toggle },
    svg("svg", { width: 12, height: 12, "aria-hidden": true }, icon),
  );
  const back = html("button", { onclick: () => app.go(data.chosen) }, "Chosen step");
  const [position, facts] = [html("b"), html("span")];
  const changes = html("div", { class: "hs-changes", "aria-live": "polite" });
  let timer = null;

  function showPlaying() {
    patch(icon, { d: timer ? "M2 1h3v10H2zM7 1h3v10H7z" : "M2.5 1l9 5-9 5z" });
    patch(play, { "aria-label": timer ? "Pause" : "Play the path" });
  }

  function stop() {
    clearInterval(timer);
    timer = null;
    showPlaying();
  }

  function toggle() {
    if (timer) return stop();
    if (app.model.index === last || app.model.index === data.chosen) app.go(0);
    const advance = () => (app.model.index < last ? app.go(app.model.index + 1, true) : stop());
    timer = setInterval(advance, Math.min(800, (1000 * PLAY_SECONDS) / last));
    showPlaying();
  }

  // One chip for each action and reason, so a step at which fifty terms enter stays short.
  function chips(model) {
    return model.changes.map(({ entered, reason, terms }) => {
      const labels = terms.map((id) => data.terms[id].label);
      const chip = html("span", { class: entered ? "hs-chip" : "hs-chip hs-left", title: labels.join(", ") });
      const brief = terms.map((id, i) => app.abbreviate(labels[i], data.terms[id].variables, 220));
      const names = html("span", { class: "hs-names" }, listing(brief, 3));
      return fill(chip, {}, [html("b", {}, entered ? "In" : "Out"), names, html("i", {}, reason)]);
    });
  }

  function draw() {
    const { model } = app;
    slider.value = model.index;
    patch(position, {}, `Step ${model.index} of ${last}`);
    patch(facts, {}, describeStep(data, model.index));
    patch(slider, { "aria-valuetext": `Step ${model.index}, ${facts.textContent}` });
    enable(back, model.index !== data.chosen);
    const quiet = model.index ? "No term entered or left." : "The path starts here.";
    changes.replaceChildren(
      ...(model.changes.length ? chips(model) : [html("span", { class: "hs-note" }, quiet)]),
    );
    changes.append(...model.cautions.map((text) => html("span", { class: "hs-chip hs-caution" }, text)));
  }

  showPlaying();
  play.disabled = slider.disabled = !last;
  const controls = html("div", { class: "hs-controls" }, play, slider, back);
  const status = html(
    "div",
    { class: "hs-status" },
    html("div", { class: "hs-facts" }, position, facts),
    changes,
  );
  return { node: html("div", { class: "hs-stepper" }, controls, status), draw, stop };
}

function createFormula(app) {
  const code = html("code", { tabindex: 0, role: "group", "aria-label": "Formula at this step" });
  const button = html("button", { onclick: copy }, "Copy formula");

  // navigator.clipboard is missing on a Jupyter server reached over plain http; this works everywhere.
  function copy() {
    getSelection().selectAllChildren(code);
    patch(button, {}, document.execCommand("copy") ? "Copied" : "Press Ctrl+C");
  }

  function draw() {
    patch(code, {}, app.model.formula.map((piece) => app.data.pieces[piece]).join(" + "));
    patch(button, {}, "Copy formula");
  }

  return { node: html("div", { class: "hs-formula" }, code, button), draw };
}
