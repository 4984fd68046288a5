// The findings: a card for each interaction and curve, and the products that were rejected.

const CARD_HEIGHT = 176;
const FIRST_LISTED = 6;

function verdictList(rows) {
  const item = ([label, verdict]) =>
    html("li", {}, html("b", {}, ...breakable(label)), html("span", {}, verdict));
  return html("ul", { class: "hs-verdicts" }, ...rows.map(item));
}

function createFindings(app) {
  const { findings, scales, frequencies } = app.data;
  const figures = [];
  const choice = createScaleSwitch(app);

  function card({ label, text, holds, sentence, plot }) {
    const figure = html("div", { class: "hs-figure" });
    figures.push({ figure, plot });
    const mood = holds && !text.includes(", but") ? "hs-sound" : "hs-qualified";
    const share = frequencies?.[label];
    const badges = [
      text ? html("span", { class: `hs-badge ${mood}` }, text) : "",
      share === undefined ? "" : html("span", { class: "hs-badge" }, `in ${percent(share)} of resamples`),
    ];
    const head = html("div", { class: "hs-card-head" }, html("b", {}, ...breakable(label)), ...badges);
    const isWide = plot.frames.length > 2 || scales.views[1].titles.length > 1;
    return html(
      "div",
      { class: `hs-card${isWide ? " hs-wide" : ""}` },
      head,
      html("p", {}, sentence),
      figure,
    );
  }

  const section = (title, ...body) => html("div", { class: "hs-group" }, heading(title, 3), ...body);
  const groups = findings.groups.map(({ title, cards, more }) => {
    const group = section(
      title,
      cards.length ? html("div", { class: "hs-cards" }, ...cards.map(card)) : "",
      more ? html("p", {}, more) : "",
    );
    // A group takes the room of its cards, so that two short ones can share a row.
    const isShort = cards.length && !group.querySelector(".hs-wide");
    return isShort ? patch(group, { style: `--cards:${cards.length}` }) : group;
  });
  const key = figures.length ? app.data.key : "";
  groups.splice(
    findings.groups.findLastIndex(({ cards }) => cards.length) + 1,
    0,
    html("p", { class: "hs-note" }, [key, ...findings.notes].join(" ")),
  );
  for (const [title, rows] of Object.entries(findings.lists)) {
    const rest = rows.slice(FIRST_LISTED);
    const more = html("details", {}, html("summary", {}, `${rest.length} more`), verdictList(rest));
    groups.push(section(title, verdictList(rows.slice(0, FIRST_LISTED)), rest.length ? more : ""));
  }
  const lead = html(
    "div",
    {},
    heading(findings.headline, 2),
    html("p", { class: "hs-note" }, findings.reason),
  );
  const node = html(
    "div",
    { class: "hs-findings" },
    html("div", { class: "hs-lead" }, lead, choice.node),
    html("div", { class: "hs-groups" }, ...groups),
  );

  function draw() {
    const widths = figures.map(({ figure }) => figure.clientWidth);
    figures.forEach(({ figure, plot }, i) => {
      figure.replaceChildren(...drawPlot(plot, outputsOf(scales, app.isPlain, plot), widths[i], CARD_HEIGHT));
    });
    choice.draw();
  }

  return { node, draw };
}
