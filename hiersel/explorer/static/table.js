// The coefficient table, and the control that moves a variable's origin.

const ROW_HEIGHT = 22; // as .hs-row
const ROWS_IN_VIEW = 10;
const ROWS_DRAWN = 24;

function createTable(app) {
  const { data } = app;
  const cell = (name, ...children) => html("span", { role: "cell", class: name }, ...children);
  const heads = ["Term", "Standardised", "Estimate", ...(data.stability ? ["Stability"] : [])];
  const head = html("div", { role: "row", class: "hs-row hs-heading" });
  head.append(...heads.map((text) => html("span", { role: "columnheader" }, text)));
  const list = html("div", { role: "rowgroup" });
  const body = html(
    "div",
    { role: "table", "aria-label": "Coefficients", class: "hs-rows", tabindex: 0 },
    head,
    list,
  );
  body.classList.toggle("hs-with-stability", Boolean(data.stability));

  const more = html("span", { class: "hs-note" });
  // A multinomial model has coefficients for each class after the first.
  const { label: odds, titles } = data.scales.views[0];
  const classes = html("select", { "aria-label": "Class of the coefficients", class: "hs-classes" });
  classes.addEventListener("change", () => ((part = +classes.value), draw()));
  offer(classes, [...titles.entries()], 0);
  classes.hidden = !titles[0];
  let part = 0;
  let [room, wider, rows, scrolled, revealed] = [0, 0, [], 0, null];

  const row = () => {
    const size = cell("hs-size", html("span", { class: "hs-track" }, html("i")), html("span"));
    const cells = [
      cell("hs-term"),
      size,
      cell("hs-estimate"),
      ...(data.stability ? [cell("hs-frequency")] : []),
    ];
    return html("div", { role: "row" }, ...cells);
  };
  const showRows = pool(list, row, (node, { id, name, variables, kind, term, reach, value, moved }) => {
    const [label, size, estimate, frequency] = node.children;
    patch(node, { class: `hs-row ${kind}${term && id === app.term ? " hs-picked" : ""}` });
    const title = kind === "hs-implied" ? `${name}: not selected, but implied by a product` : name;
    patch(
      label,
      { title, "aria-label": name },
      kind === "hs-part" ? partName(name, variables) : app.abbreviate(name, variables, room),
    );
    const bar = {
      class: term ? styleOf(term, term.size) : "",
      style: `transform:scaleX(${reach?.toFixed(2) ?? 0})`,
    };
    patch(size.firstChild.firstChild, bar);
    patch(size.lastChild, {}, term ? number(term.size, 3) : kind === "hs-implied" ? "implied" : "");
    patch(
      estimate,
      { class: moved ? "hs-estimate hs-moved" : "hs-estimate" },
      value === undefined ? "" : Number.isNaN(value) ? "NA" : number(value),
    );
    if (frequency) patch(frequency, {}, term ? percent(term.frequency) : "");
  });

  // The row above names the variables, so where room is short a block's columns keep only their levels.
  function partName(name, variables) {
    const bare = variables.reduce((text, j) => text.replace(`${data.variables[j].label}[T.`, "["), name);
    return app.abbreviate(textWidth(name) <= wider ? name : bare, variables, wider);
  }

  function rowsOf(model) {
    const blocks = rawCoefficients(data, model, part, app.origins);
    const before = app.origins.size ? rawCoefficients(data, model, part, new Map()) : blocks;
    const largest = Math.max(...model.terms.map((term) => Math.abs(term.size))) || 1;
    const selected = new Map(model.terms.map((term) => [term.key, term]));
    const implied = [...blocks.keys()].filter((name) => name && !selected.has(name));
    return [...(data.intercept ? [""] : []), ...selected.keys(), ...implied].flatMap((name) => {
      const [{ variables, values }, term] = [blocks.get(name), selected.get(name)];
      const names = term?.curve?.names ?? (name ? columnNames(data, variables) : ["Intercept"]);
      const columns = values.map((value, i) => ({
        id: term?.id,
        name: names[i],
        variables,
        kind: term || !name ? "" : "hs-implied",
        value,
        moved: !Object.is(value, before.get(name).values[i]),
      }));
      if (!term) return columns;
      const own = { term, reach: term.size / largest };
      if (values.length === 1) return Object.assign(columns[0], own);
      const parts = columns.map((column) => ({ ...column, kind: "hs-part" }));
      return [{ id: term.id, name: term.label, variables, kind: "", ...own }, ...parts];
    });
  }

  const origin = createOrigin(app);

  // Only the rows in and near the view exist, so a long table costs a step no more than a short one.
  function drawRows() {
    const first = Math.max(0, Math.min(Math.floor(scrolled / ROW_HEIGHT) - 6, rows.length - ROWS_DRAWN));
    patch(list, { style: `height:${rows.length * ROW_HEIGHT}px;padding-top:${first * ROW_HEIGHT}px` });
    patch(body, { "aria-rowcount": rows.length + 1 });
    showRows(rows.slice(first, first + ROWS_DRAWN));
  }

  // Scrolls as little as will bring a term's row into view.
  function reveal(id) {
    const top = ROW_HEIGHT * rows.findIndex((row) => row.id === id);
    if (top >= 0) body.scrollTop = Math.max(top - (ROWS_IN_VIEW - 1) * ROW_HEIGHT, Math.min(scrolled, top));
  }

  function draw() {
    rows = rowsOf(app.model);
    drawRows();
    if (app.term !== revealed) reveal((revealed = app.term));
    patch(more, {}, rows.length > ROWS_IN_VIEW ? `${rows.length} rows: scroll for the rest` : "");
    origin.draw(rows.filter((row) => row.moved));
  }

  const idAt = (event) => event.target.closest(".hs-row")?.item?.id ?? null;
  body.addEventListener("scroll", () => {
    scrolled = body.scrollTop;
    drawRows();
  });
  body.addEventListener("click", (event) => idAt(event) !== null && app.pick(idAt(event)));
  body.addEventListener("pointermove", (event) => app.hover(idAt(event)));
  body.addEventListener("pointerleave", () => app.hover(null));
  body.addEventListener("keydown", (event) => {
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!move || !app.model.terms.length) return;
    event.preventDefault();
    const at = app.model.terms.findIndex((term) => term.id === app.focus()?.id);
    app.pick(app.model.terms.at((at + move) % app.model.terms.length).id);
  });

  function resize() {
    room = head.firstChild.clientWidth / 1.1; // the table's type is larger than the ruler's
    wider = room + head.children[1].clientWidth / 1.1 - 14; // a part has no size, and takes that column too
    scrolled = body.scrollTop; // a notebook that detaches an output resets this without an event
  }

  const title = data.scale
    ? `Coefficients, for ${titles[0] ? `the log o${odds.slice(1)}` : data.scale}`
    : "Coefficients";
  return { node: panel("table", title, [classes, more], body, origin.node), draw, resize };
}

function createOrigin(app) {
  const { data } = app;
  const choice = html("select", {
    "aria-label": "Variable whose origin moves",
    onchange: () => choose(+choice.value),
  });
  choice.addEventListener("focus", app.redraw);
  const slider = html("input", {
    type: "range",
    step: "any",
    "aria-label": "Origin",
    oninput: () => slide(),
  });
  const field = html("input", { type: "number", step: "any", "aria-label": "Origin as a number" });
  field.addEventListener("input", () => Number.isFinite(field.valueAsNumber) && move(field.valueAsNumber));
  field.addEventListener("blur", app.redraw);
  const mean = html("button", { onclick: () => move(data.variables[j].centre[0]) }, "Mean");
  const reset = html("button", { onclick: () => (app.origins.clear(), app.redraw()) }, "Reset");
  const controls = html("div", { class: "hs-controls" }, "Origin of", choice, slider, field, mean, reset);
  const verdict = html("div", { class: "hs-note hs-clamp" });
  let j, chosen;

  function choose(variable) {
    chosen = variable;
    app.redraw();
  }

  function slide() {
    const decimals = 2 - Math.floor(Math.log10(slider.max - slider.min));
    move(Number(slider.valueAsNumber.toFixed(Math.max(0, Math.min(decimals, 100)))));
  }

  function move(origin) {
    if (origin) app.origins.set(j, origin);
    else app.origins.delete(j);
    choose(j);
  }

  function draw(moved) {
    const numbers = app.model.variables.filter((k) => data.variables[k].kind === "number");
    const inProducts = app.model.terms.flatMap((term) => (term.variables.length > 1 ? term.variables : []));
    j = [chosen, ...(app.focus()?.variables ?? []), ...inProducts, ...numbers].find((k) =>
      numbers.includes(k),
    );
    controls.style.visibility = j === undefined ? "hidden" : "";
    if (j === undefined) return patch(verdict, {}, "");
    // A long list is dear to rebuild at every step, so it is filled only when it is about to open.
    const listed = numbers.length > 12 && !choice.matches(":focus") ? [j] : numbers;
    offer(
      choice,
      listed.map((k) => [k, app.abbreviate(data.variables[k].label, [k], 180)]),
      j,
    );
    const [origin, ends] = [app.origins.get(j) ?? 0, data.variables[j].limits];
    patch(slider, { min: Math.min(0, ends[0], origin), max: Math.max(0, ends.at(-1), origin) });
    slider.value = origin;
    if (!field.matches(":focus")) field.value = +origin.toPrecision(10);
    enable(reset, app.origins.size);
    const still = "The fit stays as it was.";
    const hint =
      "A main effect is a slope where its partners are zero. Move a zero to see what depends on it.";
    const names = moved.map((row) => app.abbreviate(row.name, row.variables, 110));
    const active = [...app.origins].map(
      ([k, c]) =>
        `${app.abbreviate(data.variables[k].label, [k], 140)} ${c < 0 ? "+" : "−"} ${number(Math.abs(c), 6)}`,
    );
    const changes = moved.length ? ` Moved: ${listing(names, 3)}. ${still}` : "";
    patch(verdict, {}, active.length ? `Recoded as ${active.join(", ")}.${changes}` : hint);
    patch(verdict, { title: verdict.textContent });
  }

  return { node: html("div", { class: "hs-origin" }, controls, verdict), draw };
}
