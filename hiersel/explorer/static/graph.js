// The term graph at one step: variables on a ring, products as chords, squares as loops.

const GRAPH_HEIGHT = 380;
const MOST_NAMES = 48;

function createGraph(app) {
  const { data } = app;
  const largest = data.steps.reduce((most, step) => Math.max(most, ...step.sizes.map(Math.abs)), 0) || 1;
  const mainEffects = new Map(
    data.terms.flatMap(({ variables }, id) => (variables.length > 1 ? [] : [[variables[0], id]])),
  );
  let width, height, radius, places, outlines, nodes, edges;

  const [ring, opened] = [svg("circle", { class: "hs-grid" }), svg("path", { class: "hs-line hs-opened" })];
  const [edgeLayer, nodeLayer, labelLayer, shareLayer] = [svg("g"), svg("g"), svg("g"), svg("g")];
  const highlight = svg("path", { class: "hs-halo" });
  const leaders = svg("path", { class: "hs-leader" });
  const empty = svg("text", { "text-anchor": "middle", class: "hs-tick" });
  const scene = svg(
    "g",
    {},
    ring,
    opened,
    leaders,
    highlight,
    edgeLayer,
    nodeLayer,
    labelLayer,
    shareLayer,
    empty,
  );
  const chart = svg("svg", { role: "img", "aria-label": "Term graph" }, scene);
  const note = html("div", { class: "hs-note hs-clamp" });

  const [showEdges, showNodes] = [shapes(edgeLayer), shapes(nodeLayer)];
  const showLabels = pool(
    labelLayer,
    () => svg("text", { class: "hs-name" }),
    (node, label) => {
      patch(
        node,
        { x: label.edge, y: label.y + 4, "text-anchor": ["end", "middle", "start"][label.side + 1] },
        label.text,
      );
    },
  );
  const share = () => svg("text", { class: "hs-percent", "text-anchor": "middle" });
  const showShares = pool(shareLayer, share, (node, { x, y, text }) => patch(node, { x, y: y + 4 }, text));

  function crowding() {
    return Math.max(0.3, Math.min(1, 4.5 / Math.sqrt(app.model.terms.length)));
  }

  // The path of a term, and a point on it for a label.
  function outline(variables) {
    const name = variables.join();
    if (!outlines.has(name)) outlines.set(name, trace(variables));
    return outlines.get(name);
  }

  function trace(variables) {
    const ends = [...new Set(variables)].map((j) => places[j]);
    const round = (point) => point.map((value) => Math.round(10 * value) / 10);
    if (ends.length === 1) {
      const [[x, y]] = ends;
      const reach = (20 * variables.length + 12) / radius;
      const handle = (side) => round([x - reach * (x + 0.6 * side * y), y - reach * (y - 0.6 * side * x)]);
      const d = variables.length === 1 ? `M${x} ${y}h0` : `M${x} ${y}C${handle(1)} ${handle(-1)} ${x} ${y}`;
      return { d, middle: [x * (1 - 0.75 * reach), y * (1 - 0.75 * reach)] };
    }
    const mean = [0, 1].map((axis) => ends.reduce((sum, end) => sum + end[axis], 0) / ends.length);
    const bow =
      variables.length > 2 ? 0.3 : 0.6 * (1 - Math.min(Math.hypot(...mean) / radius, 1) ** 2) ** 0.25;
    const hub = round(mean.map((value) => value * (1 - bow)));
    if (variables.length === 2) {
      return { d: `M${ends[0]}Q${hub} ${ends[1]}`, middle: mean.map((value) => (1 - bow / 2) * value) };
    }
    return { d: `${ends.map((end) => `M${hub}L${end}`).join("")}M${hub}m-3 0l3-3 3 3-3 3z`, middle: hub };
  }

  function overlap(a, b) {
    return Math.abs(a.x - b.x) < (a.width + b.width) / 2 + 4 && Math.abs(a.y - b.y) < LINE_HEIGHT;
  }

  function nameOf(j, room) {
    return app.abbreviate(data.variables[j].label, [j], room);
  }

  function besideNode({ j, r, id }) {
    const [cos, sin] = places[j].map((value) => value / radius);
    const side = Math.abs(cos) < 0.1 ? 0 : Math.sign(cos);
    const [edge, y] = [(radius + r + 7) * cos, (radius + r + 7) * sin + 7 * sin ** 3];
    const text = nameOf(j, side ? width / 2 - Math.abs(edge) - 2 : Math.min(width / 2, 190));
    return {
      id,
      j,
      text,
      side,
      edge,
      x: edge + (side * textWidth(text)) / 2,
      y,
      width: textWidth(text),
      leader: "",
    };
  }

  // A column of names down one side of the ring, each with a line to its node. The weakest may be left out.
  function downOneSide(side) {
    const reach = height / 2 - 8;
    const own = nodes.filter(({ j }) => (places[j][0] || -places[j][1]) * side > 0);
    const most = nodes.length > MOST_NAMES ? 14 : 1 + Math.floor((2 * reach) / LINE_HEIGHT);
    const kept = own.sort((a, b) => b.strength - a.strength).slice(0, most);
    const outer = radius + 19;
    const wanted = kept.map((node) => ({ ...node, y: (places[node.j][1] * outer) / radius }));
    return spread(wanted, -reach, reach).map(({ j, id, at: y }) => {
      const clear = Math.sqrt(Math.max(outer ** 2 - y ** 2, 0));
      const edge = side * Math.max(clear, Math.abs(places[j][0]) + 7);
      const leader = `M${places[j]}L${edge - 3 * side} ${y}`;
      return { id, j, text: nameOf(j, width / 2 - Math.abs(edge) - 2), side, edge, y, leader };
    });
  }

  function keepApart(boxes) {
    const kept = [];
    for (const box of boxes) if (!kept.some((other) => overlap(box, other))) kept.push(box);
    return kept;
  }

  function labelsFor() {
    const beside = nodes.length <= 30 ? keepApart(nodes.map(besideNode)) : [];
    return beside.length === nodes.length ? beside : [...downOneSide(-1), ...downOneSide(1)];
  }

  function resize() {
    width = chart.clientWidth;
    const longest = data.variables.reduce((most, { label }) => Math.max(most, textWidth(label)), 0);
    const above = data.variables.length > 12 ? 56 : 40;
    radius = Math.min(width / 2 - Math.min(longest + 8, 0.23 * width) - 22, GRAPH_HEIGHT / 2 - above);
    height = Math.min(GRAPH_HEIGHT, width + 20);
    patch(chart, { height });
    const at = (angle) =>
      [Math.sin(angle), -Math.cos(angle)].map((value) => Math.round(10 * radius * value) / 10);
    places = data.variables.map(({ angle }) => at(angle));
    outlines = new Map();
    patch(scene, { transform: `translate(${width / 2} ${height / 2})` });
    patch(ring, { r: radius });
  }

  function draw() {
    const { model } = app;
    const weakestFirst = model.terms.toSorted((a, b) => Math.abs(a.size) - Math.abs(b.size));
    const weight = (term) => Math.sqrt(Math.abs(term?.size ?? 0) / largest);
    const strongest = new Map(weakestFirst.flatMap((term) => term.variables.map((j) => [j, term])));
    nodes = model.variables.map((j) => {
      const main = model.byId.get(mainEffects.get(j));
      const r = Math.round(4 * crowding() * (4 + 7 * weight(main)) + 2) / 4;
      return { j, r, main, id: (main ?? strongest.get(j)).id, strength: Math.abs(strongest.get(j).size) };
    });
    edges = weakestFirst
      .filter((term) => term.variables.length > 1)
      .map((term) => {
        const thickness = (crowding() < 1 ? 1 : 2) + Math.round(12 * crowding() * weight(term)) / 2;
        const faint = crowding() < 0.5 && thickness < 2; // in a crowd the weak give way to the strong
        const opacity = faint ? 0.35 : 0.9;
        const style = `stroke-width:${thickness};stroke-opacity:${opacity}`;
        return {
          id: term.id,
          ...outline(term.variables),
          name: `hs-line ${styleOf(term, term.size)}`,
          style,
        };
      });
    const labels = labelsFor();
    // Together the candidates have no more ink than a few would, so that they never hide the model.
    patch(opened, {
      d: model.candidates.map((variables) => outline(variables).d).join(""),
      style: `stroke-opacity:${Math.min(0.5, 1.2 / Math.sqrt(model.candidates.length || 1)).toFixed(2)}`,
    });
    patch(empty, {}, nodes.length ? "" : "No terms at this step");
    showEdges(edges);
    showNodes([
      ...nodes.map(({ j, r, main }) => ({
        d: circle(places[j], r),
        name: main ? "hs-node" : "hs-node hs-hollow",
      })),
      ...nodes
        .filter(({ main }) => main?.frequency)
        .map(({ j, r, main }) => ({ d: arc(places[j], r + 2.5, main.frequency), name: "hs-share" })),
    ]);
    showLabels(labels);
    patch(leaders, { d: labels.map((label) => label.leader).join("") });
    const shares = (data.stability && edges.length <= 20 ? edges.toReversed() : []).map(
      ({ id, middle: [x, y] }) => {
        return { id, x, y, width: 30, text: percent(data.terms[id].frequency) };
      },
    );
    showShares(keepApart(shares));
    patch(note, {}, caption(model, nodes.length - labels.length));
    patch(note, { title: note.textContent });
    point();
  }

  function caption(model, unnamed) {
    const sentences = [];
    if (model.opened) {
      const drawn =
        model.candidates.length < model.opened ? ` (${model.candidates.length || "none"} drawn)` : "";
      sentences.push(`Marginality has just opened ${counted(model.opened, "candidate")}${drawn}.`);
    }
    const inside = new Set(model.terms.map((term) => term.label));
    const absent = (data.stability ?? []).filter(({ label }) => !inside.has(label));
    const named = absent.map(({ label, frequency }) => `${label} (${percent(frequency)})`);
    if (absent.length) sentences.push(`Often selected, but not here: ${listing(named, 2)}.`);
    if (unnamed) sentences.push(`Point at a node for the ${counted(unnamed, "name")} left out.`);
    return sentences.join(" ");
  }

  function point() {
    const term = app.model.byId.get(app.hovered ?? app.term);
    const size = term?.variables.length === 1 ? 30 * crowding() : 6 + 9 * crowding();
    patch(highlight, { d: term ? outline(term.variables).d : "", "stroke-width": size });
  }

  // The label, node or edge under the pointer.
  function itemAt(event) {
    const frame = chart.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left - width / 2, event.clientY - frame.top - height / 2];
    const gap = ({ j, r }) => Math.hypot(places[j][0] - x, places[j][1] - y) - r;
    const [node] = nodes.filter((each) => gap(each) < 4).sort((a, b) => gap(a) - gap(b));
    ruler.lineWidth = 11;
    return (
      event.target.closest("text")?.item ??
      node ??
      edges.findLast(({ d }) => ruler.isPointInStroke(new Path2D(d), x, y))
    );
  }

  chart.addEventListener("pointermove", (event) => {
    const item = itemAt(event);
    chart.style.cursor = item ? "pointer" : "";
    app.hover(item?.id ?? null, event, item && describeTerm(data, app.model, item.id));
  });
  chart.addEventListener("pointerleave", () => app.hover(null));
  chart.addEventListener("click", (event) => app.pick(itemAt(event)?.id ?? null));

  const keys = [key("hs-positive", "+"), key("hs-negative", "−")];
  if (data.terms.some((term) => styleOf(term) === "hs-unsigned")) keys.push(key("hs-unsigned", "no sign"));
  if (data.steps.some((step) => step.candidates.length)) keys.push(key("hs-opened", "just opened"));
  if (data.stability) keys.push(key("hs-share", "stability"));
  return { node: panel("graph", "Term graph", [keyRow(keys)], chart, note), resize, draw, point };
}
