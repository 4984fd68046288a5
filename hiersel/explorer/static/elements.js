// Making and updating DOM nodes. Text only ever goes in as text, so a column's name is never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Writing a value that is already there would still cost the browser a new layout.
function patch(node, attributes, text) {
  const known = (node.patched ??= {});
  for (const name in attributes) {
    if (known[name] !== attributes[name]) node.setAttribute(name, (known[name] = attributes[name]));
  }
  if (text !== undefined && known.text !== text) node.textContent = known.text = text;
  return node;
}

// A function that shows one child of `parent` per item, reusing the children from the last call.
function pool(parent, create, update) {
  const nodes = [];
  return (items) => {
    while (nodes.length > items.length) nodes.pop().remove();
    while (nodes.length < items.length) nodes.push(parent.appendChild(create()));
    items.forEach((item, i) => update(Object.assign(nodes[i], { item }), item));
  };
}

// A function that draws outlines {d, name, style}. Those that look alike share one <path>, because the
// browser's work grows with the number of elements far more than with their length.
function shapes(parent) {
  const show = pool(
    parent,
    () => svg("path"),
    (node, { d, name, style = "" }) => patch(node, { d, style, class: name }),
  );
  return (outlines) => {
    const merged = new Map();
    for (const { d, name, style } of outlines) {
      const look = `${name} ${style}`;
      merged.set(look, { name, style, d: (merged.get(look)?.d ?? "") + d });
    }
    show([...merged.values()]);
  };
}

// Not an <h2> or the like, which a notebook would restyle and put in its table of contents.
function heading(text, level) {
  return html("div", { role: "heading", "aria-level": level, class: `hs-title hs-level-${level}` }, text);
}

// A button that is `disabled` would drop the keyboard's focus, and with it the explorer's keys.
function enable(button, isEnabled) {
  patch(button, { "aria-disabled": !isEnabled });
}

function panel(name, title, tools, ...body) {
  const head = html("div", { class: "hs-head" }, heading(title, 3), ...tools);
  return html("div", { class: `hs-panel hs-${name}` }, head, ...body);
}

function keyRow(keys) {
  return html("div", { class: "hs-keys" }, ...keys);
}

function key(style, text) {
  const line = svg("path", { d: "M1 5H17", class: `hs-line ${style}` });
  return html(
    "span",
    { class: "hs-key" },
    svg("svg", { width: 18, height: 10, "aria-hidden": true }, line),
    html("span", {}, text),
  );
}

// Fills a <select> with [value, text] pairs. Left alone when they are the same, so an open list stays open.
function offer(select, choices, value) {
  const signature = JSON.stringify(choices);
  if (select.signature !== signature) {
    select.signature = signature;
    select.replaceChildren(...choices.map(([value, text]) => html("option", { value }, text)));
  }
  if (select.value !== String(value)) select.value = value;
}

function createTooltip(root) {
  const box = root.appendChild(html("div", { class: "hs-tooltip", role: "tooltip", hidden: "" }));
  return (event, lines) => {
    box.hidden = !lines;
    if (!lines) return;
    box.replaceChildren(...lines.map((line) => html("div", {}, line)));
    const frame = root.getBoundingClientRect();
    const x = Math.min(event.clientX - frame.left + 14, frame.width - box.offsetWidth - 4);
    const below = event.clientY - frame.top + 16;
    const y = below + box.offsetHeight > frame.height ? below - box.offsetHeight - 28 : below;
    box.style.transform = `translate(${Math.max(x, 0)}px, ${y}px)`;
  };
}
