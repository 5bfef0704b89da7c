"use strict";
{
  const element = (id) => document.getElementById(id);
  const { curves } = JSON.parse(element("curves").textContent);
  const slider = element("slider");
  const curve = () => curves[element("model").selectedIndex];
  const whole = () => curve().parts[0];
  const part = () => curve().parts[element("slice").selectedIndex];

  // The point is always one of the chosen model's stops. `wanted` is the rate that a change of
  // model keeps to, so that going to and fro does not wear it down.
  let stop = 0;
  let wanted = 0;

  // Stops run from flagging nothing on; the slider runs the other way.
  const last = () => curve().thresholds.length - 1;
  const flip = (position) => last() - position;
  const fprAt = (k) => whole().fp[k] / whole().negatives;
  const mass = (value) =>
    value.toLocaleString("en-US", Number.isInteger(value) ? {} : { maximumSignificantDigits: 9 });
  const rate = (value) => {
    if (Number.isNaN(value)) return "undefined";
    return value > 0 && value < 0.001 ? value.toPrecision(3) : value.toFixed(4);
  };

  // Returns the expected cost per row as a function of a stop, or what is wrong with the inputs.
  function costing({ tp, fp, positives, negatives }) {
    const [alarm, miss] = ["cost-fp", "cost-fn"].map((id) => element(id).valueAsNumber);
    const given = element("prevalence");
    const share = given.valueAsNumber;
    if (!(alarm >= 0 && miss >= 0 && alarm + miss > 0)) {
      return "Costs must be zero or more, and not both zero.";
    }
    if (given.value === "" && !given.validity.badInput) {
      return (k) => (alarm * fp[k] + miss * (positives - tp[k])) / (positives + negatives);
    }
    if (!(share > 0 && share < 1)) return "The prevalence must be above 0 and below 1.";
    return (k) => alarm * (1 - share) * (fp[k] / negatives) + miss * share * (1 - tp[k] / positives);
  }

  function show() {
    const { positives, negatives } = part();
    const [tp, fp, threshold] = [part().tp[stop], part().fp[stop], curve().thresholds[stop]];
    const cost = costing(part());
    const valid = typeof cost === "function";
    const share = element("prevalence").valueAsNumber;
    const hits = share * (tp / positives);
    const typed = element("wanted").valueAsNumber;
    const odd = typed < 0 || typed > 1 ? "The false positive rate must be from 0 to 1." : "";
    const texts = {
      rule: threshold === null ? "Flag" : `Flag when score ${curve().lower ? "≤" : "≥"}`,
      threshold: threshold ?? "nothing",
      start: stop === curve().start ? `This is ${curve().why}.` : "",
      tp: mass(tp),
      fp: mass(fp),
      fn: mass(Math.max(positives - tp, 0)),
      tn: mass(Math.max(negatives - fp, 0)),
      precision: rate(tp / (tp + fp)),
      "precision-there": rate(valid ? hits / (hits + (1 - share) * (fp / negatives)) : NaN),
      recall: rate(tp / positives),
      fpr: rate(fp / negatives),
      cost: rate(valid ? cost(stop) : NaN),
      "cost-nothing": rate(valid ? cost(0) : NaN),
      "cost-everything": rate(valid ? cost(last()) : NaN),
      problem: valid ? odd : cost,
    };
    for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
    element("precision-there").parentNode.hidden = Number.isNaN(share);
    element("problem").hidden = !texts.problem;
    element("cheapest").disabled = !valid;
    element("rough").hidden = curve().wholeHull;
    slider.max = last();
    slider.value = flip(stop);
    slider.setAttribute(
      "aria-valuetext",
      `${texts.rule} ${texts.threshold}: precision ${texts.precision}, recall ${texts.recall}`,
    );
  }

  function moveTo(k) {
    [stop, wanted] = [k, fprAt(k)];
    // Rounded up, so that typing the same number again finds the same stop.
    const near = Number(wanted.toPrecision(4));
    element("wanted").value = near < wanted ? Number((wanted * 1.001).toPrecision(4)) : near;
    show();
  }

  // The most recall within the rate that is wanted and, for that, the fewest false positives.
  function keepToRate() {
    const { tp } = whole();
    const within = [...tp.keys()].filter((k) => fprAt(k) <= wanted * (1 + 1e-12));
    stop = tp.indexOf(tp[within.pop()]);
    show();
  }

  // As in the library: of equal costs, the fewest false positives and then the most true ones.
  function cheapestStop() {
    const cost = costing(whole());
    const { fp } = whole();
    const least = fp.reduce((low, _, k) => Math.min(low, cost(k)), Infinity);
    const tied = [...fp.keys()].filter((k) => cost(k) <= least * (1 + 1e-12));
    return tied.filter((k) => fp[k] === fp[tied[0]]).pop();
  }

  element("model").addEventListener("change", keepToRate);
  element("cheapest").addEventListener("click", () => moveTo(cheapestStop()));
  element("restart").addEventListener("click", () => moveTo(curve().start));
  slider.addEventListener("input", () => moveTo(flip(slider.valueAsNumber)));
  element("wanted").addEventListener("input", ({ target: { valueAsNumber: typed } }) => {
    if (!(typed >= 0 && typed <= 1)) return show();
    wanted = typed;
    keepToRate();
  });
  for (const id of ["slice", "cost-fp", "cost-fn", "prevalence"]) {
    element(id).addEventListener("input", show);
  }
  moveTo(curve().start);
}
