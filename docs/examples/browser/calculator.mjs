// Builds the form from the card, and shows the result of what is in it. build.mjs supplies FILES.

const bytes = (name) => {
  const text = atob(FILES[name]);
  return new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
};
const json = (name) => JSON.parse(new TextDecoder().decode(bytes(name)));
const moduleUrl = (name) => URL.createObjectURL(new Blob([bytes(name)], { type: "text/javascript" }));
const byId = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children); // strings stay text
  return element;
};
const percent = (risk) => (risk < 0.001 ? "<0.1%" : risk > 0.999 ? ">99.9%" : `${(100 * risk).toFixed(1)}%`);

const card = json("scorer.json");
const fields = [];

function choicesOf({ categories, minimum, maximum, low, whole }) {
  if (categories) return categories.map((level) => [level.replaceAll("_", " "), level]);
  return minimum === 0 && maximum === 1 && (low === null || whole) ? [["no", 0], ["yes", 1]] : null;
}

function field(modality, feature, isCondition = false) {
  const choices = choicesOf(feature);
  const control = choices
    ? make("select", {}, new Option("", ""), ...choices.map(([text, value]) => new Option(text, value)))
    : make("input", { inputMode: "decimal" }); // a number input would drop a decimal comma unseen
  fields.push({ modality, feature, control, input: isCondition ? `${modality}.conditions` : modality });
  const usual = feature.low !== null && feature.high !== null && `usually ${feature.low} to ${feature.high}`;
  const hint = [feature.unit, feature.scale === "log2" && "log2", !choices && !isCondition && usual].filter(Boolean).join("; ");
  return make("label", {}, make("span", {}, feature.name.replaceAll("_", " "), make("small", {}, hint)), control);
}

function section([name, { records, features, conditions = [] }]) {
  const content = records ? ["Needs raw files, and is left out here."] : features.map((feature) => field(name, feature));
  const isShort = content.length <= 30;
  if (!records && conditions.length) {
    content.push(make("p", {}, make("small", {}, "These decide whether the scorer applies. Give those that you know.")));
    content.push(...conditions.map((condition) => field(name, condition, true)));
  }
  return make("details", { open: isShort }, make("summary", {}, name), ...content);
}

function cellOf({ feature, control }) {
  const text = control.value.trim();
  if (text === "") return null;
  if (feature.categories) return control.value;
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) throw new Error(`${feature.name}: is that comma a decimal point? Leave it out, or type a point`);
  const number = Number(text.replace(",", "."));
  if (Number.isNaN(number)) throw new Error(`${feature.name} needs a number`);
  return number;
}

function show({ risk = null, band = null, call = null, reason = "", risks = {} }) {
  byId("risk").textContent = risk === null ? "No risk given" : percent(risk);
  byId("risk").dataset.value = risk ?? "";
  byId("band").textContent = [band && `Band: ${band}`, call && `call: ${call}`].filter(Boolean).join("; ");
  byId("reason").textContent = reason;
  const parts = Object.entries(risks).map(([name, value]) =>
    make("div", {}, make("span", {}, name), make("progress", { value: value ?? 0 }), value === null ? "absent" : percent(value)),
  );
  byId("parts").replaceChildren(...(risk === null ? [] : [make("small", {}, "The risk from each modality alone"), ...parts]));
}

// No earlier risk stays on show after a failure.
const showing = (action) => async (event) => {
  try {
    show(await action(event));
  } catch (error) {
    show({ reason: error.message });
  }
};

await showing(async () => {
  document.title = byId("name").textContent = card.name;
  byId("use").textContent = card.intended_use;
  byId("simulated").hidden = !card.population.simulated;
  const { description, prevalence } = card.population;
  byId("population").textContent = `${prevalence ? `Assumes a prevalence of ${percent(prevalence)}. ` : ""}${description}`;

  const [ort, { openScorer, encode, textInputs }] = await Promise.all(["ort.mjs", "scorer.mjs"].map((name) => import(moduleUrl(name))));
  Object.assign(ort.env.wasm, { numThreads: 1, wasmBinary: bytes("ort.wasm"), wasmPaths: { mjs: moduleUrl("ort-wasm.mjs") } });
  const scorer = await openScorer(ort, bytes("scorer.onnx"), card);
  const largest = await scorer.verify(json("test-vectors.json"));
  byId("check").textContent = `This browser matches the test vectors to ${largest.toPrecision(1)}. Nothing leaves this page.`;

  const empty = { reason: "Fill in the tests that the patient has had." };
  const texts = [...new Set(textInputs(card).map(([, key]) => key))].map((key) => [key, make("input")]);
  const calculate = () => {
    const modalities = {};
    for (const entry of fields) (modalities[entry.modality] ??= {})[entry.feature.name] = cellOf(entry);
    const given = Object.fromEntries(texts.map(([key, control]) => [key, control.value.trim()]));
    return fields.some(({ control }) => control.value) ? scorer.score({ sample_id: "form", ...given, modalities }) : empty;
  };
  const load = async (file) => {
    const sample = JSON.parse(await file.text());
    const inputs = encode(card, sample);
    for (const [key, control] of texts) control.value = sample[key] ?? "";
    for (const { input, feature, control } of fields) {
      const value = inputs[input][0].shift();
      control.value = value === null ? "" : (feature.categories?.[value] ?? value);
      if (value !== null && control.value === "") {
        for (const other of fields) other.control.value = ""; // never leave a mixture of two patients
        throw new Error(`${feature.name} cannot be ${value}`);
      }
    }
    return calculate();
  };
  const hint = (key) => make("span", {}, key, make("small", {}, "spelt as in the training study; it changes the risk"));
  byId("fields").append(...texts.map(([key, control]) => make("label", {}, hint(key), control)));
  byId("fields").append(...Object.entries(card.modalities).map(section));
  const form = document.querySelector("form");
  form.oninput = showing(({ target }) => (target.files?.[0] ? load(target.files[0]) : calculate()));
  form.onreset = showing(() => empty);
  form.onsubmit = (event) => event.preventDefault();
  return empty;
})();
document.body.dataset.ready = "true";
