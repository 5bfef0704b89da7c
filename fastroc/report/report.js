"use strict";
{
  const element = (id) => document.getElementById(id);
  const { curves, areRivals } = JSON.parse(element("curves").textContent);
  const slider = element("slider");
  const curve = () => curves[element("model").selectedIndex];
  const whole = () => curve().parts[0];
  const part = () => curve().parts[element("slice").selectedIndex];

  // The point is always one of the chosen model's stops. `wanted` is the rate that a change of
  // model keeps to, so that going to and fro does not wear it down. A point that was chosen for its
  // cost `follows` the costs as they change.
  let stop = 0;
  let wanted = 0;
  let follows = false;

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

  // A browser's own number field would drop the sign of "1%". Anything unclear, as 1,000 is, is NaN.
  function typed(id, { isRate = false } = {}) {
    const text = element(id).value.trim().replace(/^0,/, "0.");
    const [, number, percent] = /^((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(%?)$/i.exec(text) ?? [];
    if (percent && !isRate) return NaN;
    return Number(number) / (percent ? 100 : 1);
  }

  // Returns the costs, or else the `input` that is wrong and its `problem`.
  function costs() {
    const byValue = "caught" in whole() && element("cost-fn").value.trim().toLowerCase() === "value";
    const [alarm, miss] = [typed("cost-fp"), byValue ? 1 : typed("cost-fn")];
    const share = element("prevalence").value.trim() ? typed("prevalence", { isRate: true }) : null;
    if (!(alarm >= 0 && miss >= 0 && alarm + miss > 0 && alarm + miss < Infinity)) {
      const problem = "Costs must be plain numbers, zero or more, and not both zero.";
      return { input: alarm >= 0 ? "cost-fn" : "cost-fp", problem };
    }
    if (share !== null && !(share > 0 && share < 1)) {
      return { input: "prevalence", problem: "The prevalence must be between 0 and 1, as in 0.01 or 1%." };
    }
    return { alarm, miss, share, byValue };
  }

  function costAt(k, { tp, fp, positives, negatives, worth, caught }, { alarm, miss, share, byValue }) {
    const missed = Math.max(byValue ? worth - caught[k] : positives - tp[k], 0);
    if (share === null) return (alarm * fp[k] + miss * missed) / (positives + negatives);
    return alarm * (1 - share) * (fp[k] / negatives) + miss * share * (missed / positives);
  }

  // As in the library: of equal costs, the fewest false positives and then the most true ones.
  function cheapest(prices) {
    const points = (areRivals ? curves : [curve()]).flatMap((model) => {
      const [counts] = model.parts;
      return counts.fp.map((fp, k) => ({ model, k, fp, tp: counts.tp[k], cost: costAt(k, counts, prices) }));
    });
    const least = points.reduce((low, { cost }) => Math.min(low, cost), Infinity);
    const tied = points.filter(({ cost }) => cost <= least * (1 + 1e-12));
    return tied.sort((a, b) => a.fp - b.fp || b.tp - a.tp)[0];
  }

  function remark(prices) {
    if (follows && !prices.problem) {
      const isLeast = costAt(stop, whole(), prices) <= cheapest(prices).cost * (1 + 1e-12);
      const isExact = (areRivals ? curves : [curve()]).every((model) => model.wholeHull);
      if (isLeast) return isExact ? "This is the least cost." : "This is about the least cost.";
    }
    return stop === curve().start && curve().why ? `This is ${curve().why}.` : "";
  }

  function show() {
    const { positives, negatives } = part();
    const [tp, fp, threshold] = [part().tp[stop], part().fp[stop], curve().thresholds[stop]];
    const prices = costs();
    const cost = (k) => rate(prices.problem ? NaN : costAt(k, part(), prices));
    const hits = prices.share * (tp / positives);
    const isOdd = element("wanted").value.trim() && !(typed("wanted", { isRate: true }) <= 1);
    const wrong = isOdd
      ? { input: "wanted", problem: "The rate must be from 0 to 1, as in 0.01 or 1%." }
      : prices;
    const texts = {
      rule: threshold === null ? "Flag" : `Flag when score ${curve().lower ? "≤" : "≥"}`,
      threshold: threshold ?? "nothing",
      start: remark(prices),
      counted: `Counting ${curve().name} in ${element("slice").value}.`,
      tp: mass(tp),
      fp: mass(fp),
      fn: mass(Math.max(positives - tp, 0)),
      tn: mass(Math.max(negatives - fp, 0)),
      precision: rate(tp / (tp + fp)),
      "precision-there": rate(hits / (hits + (1 - prices.share) * (fp / negatives))),
      recall: rate(tp / positives),
      fpr: rate(fp / negatives),
      cost: cost(stop),
      "cost-nothing": cost(0),
      "cost-everything": cost(last()),
      problem: wrong.problem ?? "",
    };
    for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
    if (wrong.problem) element(wrong.input).after(element("problem"));
    element("problem").hidden = !wrong.problem;
    element("precision-there").parentNode.hidden = !prices.share;
    element("cheapest").disabled = Boolean(prices.problem);
    element("rough").hidden = curve().wholeHull;
    slider.max = last();
    slider.value = flip(stop);
    slider.setAttribute(
      "aria-valuetext",
      `${texts.rule} ${texts.threshold}: precision ${texts.precision}, recall ${texts.recall}`,
    );
  }

  function moveTo(k, forItsCost = false) {
    [stop, wanted, follows] = [k, fprAt(k), forItsCost];
    // Rounded up, so that typing the same number again finds the same stop.
    const near = Number(wanted.toPrecision(4));
    element("wanted").value = near < wanted ? Math.min(Number((wanted * 1.001).toPrecision(4)), 1) : near;
    show();
  }

  // The most recall within the rate that is wanted and, for that, the fewest false positives.
  function keepToRate() {
    const { tp } = whole();
    const within = [...tp.keys()].filter((k) => fprAt(k) <= wanted * (1 + 1e-12));
    [stop, follows] = [tp.indexOf(tp[within.pop()]), false];
    show();
  }

  function goToCheapest() {
    const prices = costs();
    if (prices.problem) return show();
    const { model, k } = cheapest(prices);
    element("model").selectedIndex = curves.indexOf(model);
    moveTo(k, true);
  }

  const restart = () => moveTo(curve().start, curve().why === null);
  element("model").addEventListener("change", keepToRate);
  element("slice").addEventListener("input", show);
  element("cheapest").addEventListener("click", goToCheapest);
  element("restart").addEventListener("click", restart);
  slider.addEventListener("input", () => moveTo(flip(slider.valueAsNumber)));
  element("wanted").addEventListener("input", () => {
    const asked = typed("wanted", { isRate: true });
    if (!(asked <= 1)) return show();
    wanted = asked;
    keepToRate();
  });
  for (const id of ["cost-fp", "cost-fn", "prevalence"]) {
    element(id).addEventListener("input", () => (follows ? goToCheapest() : show()));
  }
  restart();
}
