"use strict";
// Text from the study reaches the page only through textContent, never as markup.
(() => {
  const root = document.getElementById("calculator");
  const model = JSON.parse(document.getElementById("calculator-model").textContent);
  const form = root.querySelector("form");
  const DAY = 86400000;

  function element(tag, text, parent) {
    const made = document.createElement(tag);
    made.textContent = text;
    return parent.appendChild(made);
  }

  function field(label, name, options) {
    const control = element(options ? "select" : "input", "", element("label", label, form));
    control.dataset.field = name;
    for (const option of options || []) element("option", option, control);
    if (!options) Object.assign(control, { type: "number", step: "any" });
    return control;
  }

  const plain = (x) => x.toLocaleString("en", { maximumSignificantDigits: 4, useGrouping: Math.abs(x) >= 1e4 });
  const percent = (p) => (p < 0.001 ? "<0.1%" : p > 0.999 ? ">99.9%" : (100 * p).toFixed(1) + "%");
  const shown = (v, x) => (v.date ? new Date(x * DAY).toISOString().slice(0, 10) : plain(x));

  const controls = model.variables.map((variable, index) => {
    const control = field(variable.label, index, variable.levels && ["(not known)", ...variable.levels]);
    if (variable.date) control.type = "date";
    if (!variable.levels) control.placeholder = "median " + shown(variable, variable.usual);
    return control;
  });
  const exposure = model.exposure && field(model.exposure, "exposure");
  if (exposure) exposure.value = 1;
  const stratum = model.strataLabel && field(model.strataLabel, "stratum", model.strata.map((s) => s.label));
  const time = model.times && field("Predict to", "time", model.timeLabels);
  if (time) time.selectedIndex = model.firstTime;

  // What one variable adds to the linear predictors of the event and of the competing event.
  function contribution(variable, control, remarks, blanks) {
    if (control.validity.badInput) throw new RangeError(`${variable.label} is not a valid entry.`);
    if (variable.levels ? control.selectedIndex === 0 : control.value === "") {
      blanks.push(variable.label);
      return variable.blank;
    }
    if (variable.levels) return variable.effects[control.selectedIndex - 1];
    const value = control.valueAsNumber / (variable.date ? DAY : 1);
    if (variable.log && !(value > 0)) throw new RangeError(`${variable.label} must be above 0.`);
    if (value < variable.low || value > variable.high) {
      const range = `${shown(variable, variable.low)} to ${shown(variable, variable.high)}`;
      remarks.push(`${variable.label} is outside this cohort's range (${range}).`);
    }
    return variable.slope.map((slope) => slope * (variable.log ? Math.log(value) : value));
  }

  // Each fall in event-free survival is shared between the causes by their hazards.
  function competingRisk(jumps, own, other) {
    let risk = 0, hazard = 0;
    for (const [first, second] of jumps) {
      const either = own * first + other * second;
      if (either > 0) risk -= Math.exp(-hazard) * Math.expm1(-either) * (own * first / either);
      hazard += either;
    }
    return [risk, Math.exp(-hazard)];
  }

  function survivalResults(etas) {
    const baseline = model.strata[stratum ? stratum.selectedIndex : 0];
    const k = time.selectedIndex, when = model.timeLabels[k];
    if (!baseline.known[k]) throw new RangeError(`This stratum was not followed to ${when}.`);
    const [own, other] = etas.map((eta, i) => Math.exp(Math.min(eta - model.centres[i], 600)));
    const [risk, survival] = baseline.jumps
      ? competingRisk(baseline.jumps.slice(0, k + 1).flat(), own, other)
      : [-Math.expm1(-own * baseline.hazard[k]), Math.exp(-own * baseline.hazard[k])];
    const free = baseline.jumps ? "free of either event" : "free of the event";
    return [
      ["risk", risk, percent, `risk of ${model.outcome} by ${when}`],
      ...(model.kind === "fine-gray" ? [] : [["survival", survival, percent, `${free} at ${when}`]]),
      ["relative_hazard", own, plain, "hazard, relative to the average patient"],
    ];
  }

  function predict(remarks) {
    const etas = [model.intercept, 0], blanks = [];
    model.variables.forEach((variable, index) => {
      contribution(variable, controls[index], remarks, blanks).forEach((part, i) => (etas[i] += part));
    });
    if (blanks.length === controls.length) remarks.push("Nothing is entered yet: this is a typical patient.");
    else if (blanks.length) remarks.push(`Filled in with the cohort's typical value: ${blanks.join(", ")}.`);
    if (exposure) {
      if (!(exposure.valueAsNumber > 0)) throw new RangeError(`${model.exposure} must be above 0.`);
      etas[0] += Math.log(exposure.valueAsNumber);
    }
    const eta = etas[0];
    const results = {
      cox: () => survivalResults(etas),
      binomial: () => [["risk", 1 / (1 + Math.exp(-eta)), percent, `risk of ${model.outcome}`]],
      poisson: () => [["mean", Math.exp(eta), plain, `expected count of ${model.outcome}`]],
      gaussian: () => [["mean", eta, plain, `predicted ${model.outcome}`]],
    }[model.family]();
    return [...results, ["linear_predictor", eta, (x) => x.toFixed(3), "linear predictor"]];
  }

  function update() {
    const output = root.querySelector("output"), list = root.querySelector(".remarks");
    let remarks = [];
    output.replaceChildren();
    list.replaceChildren();
    try {
      for (const [name, value, format, meaning] of predict(remarks)) {
        const tile = element("div", "", output);
        Object.assign(tile.dataset, { name, value });
        element("b", format(value), tile);
        element("span", meaning, tile);
      }
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      remarks = [error.message];
    }
    for (const remark of remarks) element("li", remark, list);
  }

  form.addEventListener("input", update);
  form.addEventListener("change", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
})();
