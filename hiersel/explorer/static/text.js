// Numbers as text, and text cut or moved to fit its room.

const LINE_HEIGHT = 15;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = '12px system-ui, -apple-system, "Segoe UI", sans-serif'; // as .hs-root svg text
const textWidths = new Map();

function textWidth(text) {
  if (!textWidths.has(text)) textWidths.set(text, ruler.measureText(text).width);
  return textWidths.get(text);
}

// Cuts the middle, because long names tend to differ at their ends.
function shorten(text, room) {
  if (textWidth(text) <= room) return text;
  const letters = [...text];
  for (let kept = Math.floor((letters.length * room) / textWidth(text)); kept > 1; kept--) {
    const tail = Math.floor(kept / 2);
    const cut = `${letters.slice(0, kept - tail).join("")}…${letters.slice(-tail).join("")}`;
    if (textWidth(cut) <= room) return cut;
  }
  return "…";
}

function number(value, digits = 4) {
  if (value === null) return "none";
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-4 && size < 10 ** Math.max(digits, 6));
  const text = plain ? String(+value.toPrecision(size >= 10 ** digits ? 6 : digits)) : value.toExponential(digits - 1);
  return (plain && size >= 10 ** digits ? value.toFixed(0) : text.replace(/\.?0+e/, "e")).replace(/^-/, "−");
}

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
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
