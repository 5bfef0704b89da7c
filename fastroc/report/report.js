"use strict";
{
  const element = (id) => document.getElementById(id);
  const curves = JSON.parse(element("curves").textContent);
  const slider = element("slider");
  const curve = () => curves[element("model").selectedIndex];

  // Stops run from flagging nothing on; the slider runs from low thresholds up.
  const last = () => curve().tp.length - 1;
  const flip = (position) => (curve().lower ? position : last() - position);
  const mass = (value) =>
    value.toLocaleString("en-US", Number.isInteger(value) ? {} : { maximumSignificantDigits: 9 });
  const rate = (value) => {
    if (Number.isNaN(value)) return "undefined";
    return value > 0 && value < 0.001 ? value.toPrecision(3) : value.toFixed(4);
  };

  // Returns the expected cost per row as a function of a stop, or what is wrong with the inputs.
  function costing() {
    const { tp, fp, positives, negatives } = curve();
    const [alarm, miss] = ["cost-fp", "cost-fn"].map((id) => element(id).valueAsNumber);
    const given = element("prevalence");
    const blank = given.value === "" && !given.validity.badInput;
    const share = blank ? positives / (positives + negatives) : given.valueAsNumber;
    if (!(alarm >= 0 && miss >= 0 && alarm + miss > 0)) {
      return "Costs must be zero or more, and not both zero.";
    }
    if (!(share > 0 && share < 1)) return "The prevalence must be above 0 and below 1.";
    return (k) => alarm * (1 - share) * (fp[k] / negatives) + miss * share * (1 - tp[k] / positives);
  }

  function show() {
    const { thresholds, positives, negatives, wholeHull } = curve();
    const k = flip(slider.valueAsNumber);
    const [tp, fp, threshold] = [curve().tp[k], curve().fp[k], thresholds[k]];
    const cost = costing();
    const valid = typeof cost === "function";
    const share = element("prevalence").valueAsNumber;
    const hits = share * (tp / positives);
    element("precision-there").parentNode.hidden = Number.isNaN(share);
    const texts = {
      rule: threshold === null ? "Flag" : `Flag when score ${curve().lower ? "≤" : "≥"}`,
      threshold: threshold ?? "nothing",
      tp: mass(tp),
      fp: mass(fp),
      fn: mass(positives - tp),
      tn: mass(negatives - fp),
      precision: rate(tp / (tp + fp)),
      "precision-there": rate(valid ? hits / (hits + (1 - share) * (fp / negatives)) : NaN),
      recall: rate(tp / positives),
      fpr: rate(fp / negatives),
      cost: rate(valid ? cost(k) : NaN),
      "cost-nothing": rate(valid ? cost(0) : NaN),
      "cost-everything": rate(valid ? cost(last()) : NaN),
      problem: valid ? "" : cost,
    };
    for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
    element("problem").hidden = valid;
    element("cheapest").disabled = !valid;
    element("rough").hidden = wholeHull;
    slider.setAttribute(
      "aria-valuetext",
      `${texts.rule} ${texts.threshold}: precision ${texts.precision}, recall ${texts.recall}`,
    );
  }

  // As in the library: of equal costs, the fewest false positives and then the most true ones.
  function cheapestStop() {
    const cost = costing();
    if (typeof cost !== "function") return curve().start;
    const { fp } = curve();
    const least = fp.reduce((low, _, k) => Math.min(low, cost(k)), Infinity);
    const tied = [...fp.keys()].filter((k) => cost(k) <= least * (1 + 1e-12));
    return tied.filter((k) => fp[k] === fp[tied[0]]).pop();
  }

  function moveTo(stop) {
    slider.max = last();
    slider.value = flip(stop);
    show();
  }

  const begin = () =>
    moveTo(element("explorer").dataset.costed === "1" ? cheapestStop() : curve().start);
  element("model").addEventListener("change", begin);
  element("cheapest").addEventListener("click", () => moveTo(cheapestStop()));
  for (const id of ["slider", "cost-fp", "cost-fn", "prevalence"]) {
    element(id).addEventListener("input", show);
  }
  begin();
}
