// A nodulekit scorer on any onnxruntime for JavaScript. It knows only what the card says.

const ARRAYS = { double: Float64Array, int64: BigInt64Array, string: Array };
const MOST_NAMED = 100;

export async function openScorer(ort, bytes, card) {
  if (card.format_version !== 1) throw new Error(`scorer format ${card.format_version} is not supported`);
  // The width of each input of conditions.
  const conditions = new Map();
  for (const [name, modality] of Object.entries(card.modalities))
    if (modality.conditions?.length) conditions.set(`${name}.conditions`, modality.conditions.length);
  const optional = [...card.optional_inputs, ...conditions.keys()];
  const session = await ort.InferenceSession.create(withoutDefaults(bytes, optional), { logSeverityLevel: 3 });

  // The element type of each input that must be fed.
  const types = new Map();
  for (const [name, modality] of Object.entries(card.modalities)) {
    if (!modality.records) types.set(name, "double");
    else {
      types.set(`${name}.sample_index`, "int64").set(`${name}.count`, "int64");
      for (const feature of modality.features) types.set(`${name}.${feature.name}`, feature.dtype);
    }
  }
  for (const name of card.optional_inputs) types.set(name, name === "sample_count" ? "int64" : "string");
  for (const name of conditions.keys()) types.set(name, "double");

  // What to feed when nothing is known.
  function unknown(name, count) {
    if (conditions.has(name)) return Array(count).fill(Array(conditions.get(name)).fill(null));
    if (types.get(name) === "string") return Array(count).fill("");
    return name === "sample_count" ? [count] : [];
  }

  // Nested arrays in and out, with null for NaN.
  async function run(inputs, count) {
    const feeds = {};
    for (const [name, type] of types) {
      const rows = inputs[name] ?? unknown(name, count);
      const cells = ARRAYS[type].from(rows.flat(), type === "int64" ? BigInt : (cell) => cell ?? NaN);
      const shape = Array.isArray(rows[0]) ? [rows.length, rows[0].length] : [rows.length];
      feeds[name] = new ort.Tensor(type === "double" ? "float64" : type, cells, shape);
    }
    const outputs = {};
    for (const [name, { data, dims }] of Object.entries(await session.run(feeds))) {
      const cells = Array.from(data, (cell) => (Number.isNaN(cell) ? null : cell));
      const row = (_, at) => cells.slice(at * dims[1], (at + 1) * dims[1]);
      outputs[name] = dims.length === 1 ? cells : Array.from({ length: dims[0] }, row);
    }
    return outputs;
  }

  // One sample, as in sample.schema.json, to its result, as in result.schema.json.
  async function score(sample) {
    const outputs = await run(encode(card, sample), 1);
    const [findings, offending] = [outputs.findings[0], outputs.offending?.[0]];
    const reasons = findings.flatMap((number, at) => (number ? [explain(card, card.guards[at], number, offending)] : []));
    const [risk, { prevalence }] = [outputs.risk[0], card.population];
    const models = Object.keys(card.models).filter((name) => `risk_${name}` in outputs);
    return {
      sample_id: sample.sample_id,
      risk,
      band: outputs.band[0] || null,
      status: outputs.status[0],
      reason: [...new Set(reasons)].join("; "),
      call: outputs.call?.[0] || null,
      risks: Object.fromEntries(models.map((name) => [name, outputs[`risk_${name}`][0]])),
      likelihood_ratio: risk === null || !prevalence ? null : ((risk / (1 - risk + 1e-17)) * (1 - prevalence)) / prevalence,
    };
  }

  // Throws unless this runtime gives the vectors' outputs. Returns the largest difference.
  async function verify(vectors) {
    const outputs = await run(vectors.inputs, vectors.outputs.risk.length);
    let largest = vectors.with_conditions ? await verify(vectors.with_conditions) : 0;
    for (const [name, rows] of Object.entries(vectors.outputs)) {
      const actual = outputs[name].flat();
      rows.flat().forEach((expected, at) => {
        const numbers = typeof expected === "number" && typeof actual[at] === "number";
        const gap = numbers ? Math.abs(actual[at] - expected) : actual[at] === expected ? 0 : Infinity;
        if (!(gap <= vectors.tolerance)) throw new Error(`${name}[${at}] is ${actual[at]}, and should be ${expected}`);
        largest = Math.max(largest, gap);
      });
    }
    return largest;
  }

  return { score, verify };
}

// Throws for whatever the card does not list: a misspelt name must not pass for a missing value.
export function encode(card, sample) {
  const dense = Object.entries(card.modalities).filter(([, modality]) => !modality.records);
  allowOnly(sample, ["sample_id", "patient_id", "site", "batch", "modalities"], "field");
  allowOnly(sample.modalities, dense.map(([name]) => name), "modality");
  const inputs = {};
  for (const [name, key] of textInputs(card)) inputs[name] = [String(sample[key] ?? "")];
  for (const [name, { features, conditions = [] }] of dense) {
    const cells = new Map(Object.entries(sample.modalities[name] ?? {}));
    allowOnly(sample.modalities[name] ?? {}, [...features, ...conditions].map(({ name }) => name), `feature of ${name}`);
    inputs[name] = [features.map((feature) => encodeCell(feature, cells.size ? cells.get(feature.name) : null))];
    inputs[`${name}.conditions`] = [conditions.map((condition) => encodeCell(condition, cells.get(condition.name) ?? null))];
  }
  return inputs;
}

// Each input that takes text, with the sample's field that feeds it.
export function textInputs(card) {
  return card.optional_inputs.filter((name) => name !== "sample_count").map((name) => [name, name.split(".").at(-1)]);
}

function encodeCell({ name, categories, unit, binary, whole, low, minimum, maximum }, cell) {
  // nodulekit may derive such a feature from the others, so to take it as missing could give another risk.
  if (cell === undefined) throw new Error(`${name} is left out; give its value, or null`);
  if (cell === null) return null;
  if (categories?.includes(cell)) return categories.indexOf(cell);
  const isYesNo = !unit && (binary || whole || (low === null && minimum === 0 && maximum === 1));
  if (!categories && (typeof cell === "number" || (typeof cell === "boolean" && isYesNo))) return Number(cell);
  throw new Error(`${name} needs ${categories ? `one of ${categories.join(", ")}` : "a number"}`);
}

function allowOnly(object, names, kind) {
  const known = new Set(names);
  const unknown = Object.keys(object).find((name) => !known.has(name));
  if (unknown !== undefined) throw new Error(`${unknown} is no ${kind} that this scorer takes`);
}

// A guard's message, with every feature at fault.
function explain(card, { modality, message, offending: start }, number, offending) {
  if (modality === null) return message;
  const { features } = card.modalities[modality];
  const isMarked = typeof start === "number";
  const names = features.filter((_, at) => (isMarked ? offending[start + at] : at === number - 1)).map(({ name }) => name);
  if (names.length > MOST_NAMED) names.push(`${names.splice(MOST_NAMED).length} more`);
  const named = names.length > 1 ? `each of ${names.slice(0, -1).join(", ")} and ${names.at(-1)}` : names[0];
  const text = isMarked && !message.includes("{feature}") ? `${message} (see {feature})` : message;
  return `${modality}: ${text.replaceAll("{feature}", () => named)}`;
}

// Field numbers of onnx.proto. A graph has no field 3, so the runtime skips it.
const GRAPH = 7, INITIALISER = 5, TENSOR_NAME = 8, UNUSED = 3;
const VARINT = 0, FIXED_64 = 1, SIZED = 2;

// onnxruntime for JavaScript cannot feed an input that has a default. In this copy of the model, these have none.
function withoutDefaults(model, names) {
  const copy = new Uint8Array(model);
  for (const graph of fields(copy, GRAPH)) {
    for (const tensor of fields(graph.content, INITIALISER)) {
      const [name] = fields(tensor.content, TENSOR_NAME);
      if (names.includes(new TextDecoder().decode(name?.content))) graph.content[tensor.start] = (UNUSED << 3) | SIZED;
    }
  }
  return copy;
}

// A protobuf message's sized fields of one number.
function* fields(message, number) {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (message[at] & 127) * scale;
      if (!(message[at++] & 128)) return value;
    }
  };
  while (at < message.length) {
    const [start, tag] = [at, varint()];
    const kind = tag & 7;
    if (kind === VARINT) varint();
    const size = kind === VARINT ? 0 : kind === SIZED ? varint() : kind === FIXED_64 ? 8 : 4;
    if (kind === SIZED && tag >> 3 === number) yield { start, content: message.subarray(at, at + size) };
    at += size;
  }
}
