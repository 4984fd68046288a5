// Numbers as text, and text cut or moved to fit its room.

const LINE_HEIGHT = 15;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = '12px system-ui, -apple-system, "Segoe UI", sans-serif'; // as .hs-root svg text
const GROUPED = new Intl.NumberFormat("en");
const textWidths = new Map();

function textWidth(text) {
  if (!textWidths.has(text)) textWidths.set(text, ruler.measureText(text).width);
  return textWidths.get(text);
}

// Cuts the middle unless told otherwise, because long names tend to differ at their ends.
function shorten(text, room, tailShare = 0.5) {
  if (textWidth(text) <= room) return text;
  const letters = [...text];
  for (let kept = Math.ceil((letters.length * room) / textWidth(text)); kept > 1; kept--) {
    const tail = Math.floor(kept * tailShare);
    const cut = `${letters.slice(0, kept - tail).join("")}…${letters.slice(letters.length - tail).join("")}`;
    if (textWidth(cut) <= room) return cut;
  }
  return "…";
}

// Returns a function that fits a term's or column's name into some room by cutting the names of its
// variables. Of a name that starts like another, it keeps the words at which the two part.
function createAbbreviator(variables) {
  const labels = variables.map(({ label }) => label);
  const cut = (label, room) => {
    const shared = (other) => label.split("").findIndex((letter, i) => letter !== other[i]);
    const start = label.slice(0, 6);
    const fork = Math.max(0, ...labels.filter((other) => other.startsWith(start)).map(shared));
    const word = label.slice(0, fork).search(/[\p{L}\p{N}]*$/u);
    const plain = shorten(label, room);
    const [head, tail = ""] = plain.split("…");
    if (plain === label || !word || head.length > fork + 2 || label.length - tail.length <= word)
      return plain;
    return shorten(`…${label.slice(word)}`, room, 0);
  };
  const [known, owners] = [new Map(), new Map()];
  // A cut that another name already has gives way to the letters at which the two part, or to a number.
  const distinct = (text, short, room) => {
    const rival = owners.get(short) ?? text;
    const fork = Math.max(0, [...text].findIndex((letter, i) => letter !== [...rival][i]) - 2);
    let found = rival === text ? short : shorten(`…${[...text].slice(fork).join("")}`, room, 0);
    for (let k = 2; (owners.get(found) ?? text) !== text; k++) found = `${shorten(short, room - 26)} (${k})`;
    owners.set(found, text);
    return found;
  };
  const abbreviate = (text, members, room) => {
    const own = [...new Set(members)].map((j) => labels[j]).sort((a, b) => textWidth(a) - textWidth(b));
    let spare = room - textWidth(text) + own.reduce((sum, label) => sum + textWidth(label), 0);
    own.forEach((label, i) => {
      const short = cut(label, Math.max(spare / (own.length - i) - 1, 44));
      spare -= textWidth(short);
      text = text.replace(label, () => short);
    });
    return shorten(text, room);
  };
  return (text, members, room) => {
    if (textWidth(text) <= room) return text;
    const name = `${Math.floor(room / 8)} ${text}`;
    if (!known.has(name)) {
      const even = 8 * Math.floor(room / 8);
      known.set(name, distinct(text, abbreviate(text, members, even), even));
    }
    return known.get(name);
  };
}

function number(value, digits = 4) {
  if (value === null) return "none";
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-4 && size < 10 ** Math.max(digits, 6));
  const text = plain
    ? String(+value.toPrecision(size >= 10 ** digits ? 6 : digits))
    : value.toExponential(digits - 1);
  return (plain && size >= 10 ** digits ? value.toFixed(0) : text.replace(/\.?0+e/, "e")).replace(/^-/, "−");
}

function grouped(value) {
  return GROUPED.format(value + 0).replace(/^-/, "−");
}

// A term's name, with a place to break the line after each colon.
function breakable(label) {
  return label.split(/(?<=:)/).flatMap((part) => [part, html("wbr")]);
}

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

function counted(count, noun) {
  return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function listing(items, most) {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

// Gives each label an `at` near its `y`, a line apart and within top and bottom. Labels that would
// collide merge into a run that is centred on their mean.
function spread(labels, top, bottom) {
  const runs = [];
  for (const label of labels.toSorted((a, b) => a.y - b.y)) {
    let run = [label];
    for (;;) {
      const height = (run.length - 1) * LINE_HEIGHT;
      const middle = run.reduce((sum, { y }) => sum + y, 0) / run.length;
      const start = Math.max(top, Math.min(middle - height / 2, bottom - height));
      run.forEach((member, i) => (member.at = start + i * LINE_HEIGHT));
      if (!runs.length || runs.at(-1).at(-1).at + LINE_HEIGHT <= start + 1e-6) break;
      run = [...runs.pop(), ...run];
    }
    runs.push(run);
  }
  return labels;
}
