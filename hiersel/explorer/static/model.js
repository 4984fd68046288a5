// The arithmetic of one step's model: its coefficients under any origin, and its fitted response.
// Each linear predictor, or `part`, is  constant + Σ coefficients · ⊗(columns − centre)  over the step's terms,
// with the first variable's columns varying fastest.

const INVERSE_LINKS = { identity: (eta) => eta, log: Math.exp, logit: (eta) => 1 / (1 + Math.exp(-eta)) };
const LINKS = { log: Math.log, logit: (p) => Math.log(p / (1 - p)) };

function modelAt(data, index) {
  const step = data.steps[index];
  let start = 0;
  const terms = step.terms.map((id, i) => {
    const term = data.terms[id];
    const { label, variables, signed, frequency, curve } = term;
    const empty = (step.refitted && term.empty) || [];
    const widths = curve ? [curve.names.length + 1] : variables.map((j) => data.variables[j].centre.length);
    const [width, key] = [widths.reduce((a, b) => a * b), curve ? label : variables.join()];
    const coefficients = step.coefficients.map((part) => part.slice(start, start + width));
    start += width;
    return { id, key, label, variables, signed, frequency, curve, empty, size: step.sizes[i], coefficients };
  });
  const variables = [...new Set(terms.flatMap((term) => term.variables))].sort((a, b) => a - b);
  return { ...step, index, terms, variables, byId: new Map(terms.map((term) => [term.id, term])) };
}

function styleOf(term, size) {
  if (term.variables.length === 1) return "hs-main";
  if (!term.signed) return "hs-unsigned";
  return size < 0 ? "hs-negative" : "hs-positive";
}

// The array, of shape (outer, width, inner), times a vector along its middle axis.
function contract(array, vector, inner) {
  if (array.length === 1) return [array[0] * vector[0]];
  const result = new Array(array.length / vector.length).fill(0);
  array.forEach((value, i) => {
    const outer = Math.floor(i / (inner * vector.length));
    result[outer * inner + (i % inner)] += value * vector[Math.floor(i / inner) % vector.length];
  });
  return result;
}

// The coefficients on uncentred columns, as a map from "3,7" to {variables, values}, where "" is the
// intercept. Writing x − centre as (x − origin) + (origin − centre) splits a term in two at each variable.
// What empty cells add is given on uncentred columns, and is split in the same way.
function rawCoefficients(data, model, part, origins) {
  const blocks = new Map([["", { variables: [], values: [model.constants[part]] }]]);
  const split = (kept, rest, values, isCentred) => {
    if (!rest.length) {
      const name = kept.join();
      if (blocks.has(name)) values.forEach((value, i) => (blocks.get(name).values[i] += value));
      else blocks.set(name, { variables: kept, values: [...values] });
      return;
    }
    const [j, earlier] = [rest.at(-1), rest.slice(0, -1)];
    const inner = earlier.reduce((product, k) => product * data.variables[k].centre.length, 1);
    const gap = data.variables[j].centre.map((centre) => (origins.get(j) ?? 0) - isCentred * centre);
    split([j, ...kept], earlier, values, isCentred);
    split(kept, earlier, contract(values, gap, inner), isCentred);
  };
  for (const { key, variables, coefficients, curve } of model.terms) {
    const own = coefficients[part];
    if (curve) blocks.set(key, { variables, values: own.slice(1) });
    split([], variables.slice(curve ? 1 : 0), curve ? [own[0]] : own, true);
  }
  const aliased = model.aliased[part] ?? [];
  for (const { variables, values } of aliased) split([], variables, values, false);
  for (const { variables, unknown } of aliased)
    for (const i of unknown) blocks.get(variables.join()).values[i] = NaN;
  return blocks;
}

function columnNames(data, variables) {
  if (variables.length === 1) return data.variables[variables[0]].columns;
  let names = [""];
  for (const j of new Set(variables)) {
    const power = variables.filter((k) => k === j).length;
    const own = data.variables[j].columns.map((name) => (power > 1 ? `I(${name}^${power})` : name));
    names = own.flatMap((next) => names.map((name) => (name ? `${name}:${next}` : next)));
  }
  return names;
}

// Of a factor, or of a number with two values.
function levelOf({ kind, centre }, { columns }) {
  return kind === "number" ? +(columns[0] > centre[0]) : columns.indexOf(1) + 1;
}

// What some terms add to a linear predictor, where `settings` maps each variable to its columns and to their
// index among a curve's splines. To hold a variable at its mean, leave its terms out, all but a curve, whose
// splines are not zero there.
function linkAt(data, terms, part, settings) {
  let eta = 0;
  for (const { variables, coefficients, curve, empty } of terms) {
    const own = variables.map((j) => settings.get(j));
    if (empty.some((cell) => cell.every((k, i) => levelOf(data.variables[variables[i]], own[i]) === k)))
      return NaN;
    const centred = own.map(({ columns }, i) =>
      columns.map((x, k) => x - data.variables[variables[i]].centre[k]),
    );
    const columns = curve ? [[...centred[0], ...curve.splines.at(own[0].index)]] : centred;
    eta += columns.reduce((values, each) => contract(values, each, 1), coefficients[part])[0];
  }
  return eta;
}

function describeTerm(data, model, id) {
  const [term, size] = [data.terms[id], model.byId.get(id)?.size];
  const measure = term.signed ? "Standardised coefficient" : "Standardised size";
  const lines = [term.label, size === undefined ? "Not in the model" : `${measure} ${number(size, 3)}`];
  lines[1] += ` at step ${model.index}`;
  if (data.stability) lines.push(`Selected in ${percent(term.frequency)} of resamples`);
  return lines;
}
