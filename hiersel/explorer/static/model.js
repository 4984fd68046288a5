// The arithmetic of one step's model: its coefficients under any origin, and its fitted response.
// The linear predictor is  constant + Σ coefficients · ⊗(columns − centre)  over the step's terms,
// with the first variable's columns varying fastest.

const INVERSE_LINKS = { identity: (eta) => eta, log: Math.exp, logit: (eta) => 1 / (1 + Math.exp(-eta)) };

function modelAt(data, index) {
  const step = data.steps[index];
  let start = 0;
  const terms = step.terms.map((id, i) => {
    const term = data.terms[id];
    const { label, variables, signed, frequency, curve } = term;
    const empty = (step.refitted && term.empty) || [];
    const widths = curve ? [curve.names.length + 1] : variables.map((j) => data.variables[j].centre.length);
    const [width, key] = [widths.reduce((a, b) => a * b), curve ? label : variables.join()];
    const coefficients = step.coefficients.slice(start, (start += width));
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
function rawCoefficients(data, model, origins) {
  const blocks = new Map([["", { variables: [], values: [model.constant] }]]);
  const split = (kept, rest, values) => {
    if (!rest.length) {
      const name = kept.join();
      if (blocks.has(name)) values.forEach((value, i) => (blocks.get(name).values[i] += value));
      else blocks.set(name, { variables: kept, values: [...values] });
      return;
    }
    const [j, earlier] = [rest.at(-1), rest.slice(0, -1)];
    const inner = earlier.reduce((product, k) => product * data.variables[k].centre.length, 1);
    const gap = data.variables[j].centre.map((centre) => (origins.get(j) ?? 0) - centre);
    split([j, ...kept], earlier, values);
    split(kept, earlier, contract(values, gap, inner));
  };
  for (const { key, variables, coefficients, curve } of model.terms) {
    if (curve) blocks.set(key, { variables, values: coefficients.slice(1) });
    split([], variables.slice(curve ? 1 : 0), curve ? [coefficients[0]] : coefficients);
  }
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

function splinesAt({ values, splines }, x) {
  const gaps = values.map((value) => Math.abs(value - x));
  return splines[gaps.indexOf(Math.min(...gaps))];
}

// The fitted response where `settings` maps each variable to its columns. To hold a variable at its mean,
// leave its terms out of the model, all but a curve, whose splines are not zero there.
function fittedAt(data, model, settings) {
  let eta = model.constant;
  for (const { variables, coefficients, curve, empty } of model.terms) {
    if (empty.some((cell) => cell.every((k, i) => settings.get(variables[i]).indexOf(1) + 1 === k))) return NaN;
    const centred = (j) => settings.get(j).map((value, k) => value - data.variables[j].centre[k]);
    const columns = curve
      ? [[...centred(variables[0]), ...splinesAt(curve, settings.get(variables[0])[0])]]
      : variables.map(centred);
    eta += columns.reduce((values, own) => contract(values, own, 1), coefficients)[0];
  }
  return INVERSE_LINKS[data.link](eta);
}

// The variables that share a product with variable j, strongest first.
function partnersOf(model, j) {
  const products = model.terms.filter((term) => term.variables.includes(j));
  const strongest = products.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
  return [...new Set(strongest.flatMap((term) => term.variables))].filter((k) => k !== j);
}

function describeTerm(data, model, id) {
  const [term, size] = [data.terms[id], model.byId.get(id)?.size];
  const measure = term.signed ? "Standardised coefficient" : "Standardised size";
  const lines = [term.label, size === undefined ? "Not in the model" : `${measure} ${number(size, 3)}`];
  lines[1] += ` at step ${model.index}`;
  if (data.stability) lines.push(`Selected in ${percent(term.frequency)} of resamples`);
  return lines;
}
