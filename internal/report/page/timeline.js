const tickSteps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 9e5, 18e5, 36e5, 72e5, 216e5, 864e5];

function offset(ms) {
  const parts = [[Math.floor(ms / 36e5), "h"], [Math.floor(ms / 6e4) % 60, "m"], [Math.round(ms % 6e4) / 1000, "s"]];
  return parts.filter(([n]) => n).map((part) => part.join("")).join("") || "0";
}

function timeline(job, now) {
  const { lanes, upgrades } = lanesOf(job, now);
  const bars = lanes.flatMap((lane) => lane.bars);
  if (!bars.length) return null;
  const whole = extent(bars);
  whole.to += Math.max(10, (whole.to - whole.from) / 200);
  let view = { ...whole };
  let chosen = null;
  let dragFrom = null;

  const axis = el(".track");
  const overlay = el(".overlay");
  const brush = el(".brush", { hidden: "" });
  const readout = el(".readout", { "aria-live": "polite" }, el("span.soft", {},
    "Point at a bar for its details. Drag across the chart, or hold Ctrl and scroll, to zoom. ",
    "Keys: ↑ ↓ choose a bar, Enter zooms to it, ← → pan, + and − zoom, 0 shows all."));
  const tracks = lanes.map(() => el(".track"));
  const chart = el(".chart", { tabindex: 0, role: "application", "aria-label": "Timeline", onkeydown, onpointerdown, onpointermove, onpointerup },
    el(".lane.axis", {}, el(".label", {}, clock(whole.from)), axis),
    el(".lanes", {}, overlay, lanes.map((lane, i) => el(lane.first ? ".lane.first" : ".lane", {}, el(".label", { title: lane.label }, lane.label), tracks[i]))));
  chart.addEventListener("wheel", onwheel, { passive: false });
  new ResizeObserver(draw).observe(axis);

  function width() { return view.to - view.from; }
  function timeAt(event) {
    const box = axis.getBoundingClientRect();
    return view.from + width() * Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  }
  function place({ from, to }) {
    const [left, right] = [Math.max(from, view.from), Math.min(to, view.to)];
    return { left: `${(left - view.from) / width() * 100}%`, width: `${Math.max(0, right - left) / width() * 100}%` };
  }

  function show(from, to) {
    const length = Math.min(Math.max(to - from, 10), whole.to - whole.from);
    from = Math.min(Math.max(from, whole.from), whole.to - length);
    view = { from, to: from + length };
    draw();
  }
  function zoom(factor, around = chosen && visible(chosen) ? Math.max(chosen.from, view.from) : view.from + width() / 2) {
    show(around - (around - view.from) * factor, around + (view.to - around) * factor);
  }
  function pan(share) { show(view.from + width() * share, view.to + width() * share); }
  function zoomTo({ from, to }) { show(from - (to - from) / 4, to + (to - from) / 4); }
  function visible(bar) { return bar.to >= view.from && bar.from <= view.to; }

  function draw() {
    const pixel = width() / (axis.clientWidth || 800);
    const step = tickSteps.find((each) => each > pixel * 80) ?? Math.ceil(pixel * 80 / 864e5) * 864e5;
    const ticks = [];
    for (let at = Math.ceil((view.from - whole.from) / step) * step; whole.from + at < view.to - pixel * 52; at += step) ticks.push(at);
    const leftOf = (at) => ({ left: place({ from: whole.from + at }).left });
    fill(axis, ticks.map((at) => el("span.tick", { style: leftOf(at) }, offset(at))));
    fill(overlay, upgrades.map((each) => el(".band", { style: place(each) })), ticks.map((at) => el(".rule", { style: leftOf(at) })), brush);
    lanes.forEach((lane, i) => {
      // A bar that would hide under the last one of its colour is left out.
      const covered = {};
      const drawn = lane.bars.filter((bar) => {
        if (!visible(bar) || bar !== chosen && bar.to < covered[bar.tone]) return false;
        covered[bar.tone] = Math.max(bar.to, bar.from + 3 * pixel);
        return true;
      });
      fill(tracks[i], lane.empty && el("span.tick.soft", {}, lane.empty), drawn.map((bar) => {
        const roomy = (Math.min(bar.to, view.to) - Math.max(bar.from, view.from)) / pixel > Math.min(bar.caption?.length ?? 0, 12) * 6.2 + 6;
        const events = { onpointerenter: () => describe(bar), onclick: () => choose(bar), ondblclick: () => zoomTo(bar) };
        return bar.element = el(`.bar.${bar.tone}${bar === chosen ? ".chosen" : ""}`, { style: place(bar), ...events }, roomy && bar.caption);
      }));
    });
  }

  function describe(bar) {
    fill(readout,
      el(".row", {}, el(`b.toned.${bar.tone}`, {}, bar.title),
        el("span.soft", {}, joined(duration(bar.to - bar.from), `from ${offset(bar.from - whole.from)}`, clock(bar.from))),
        bar.log && fileLink(job, bar.log, "log")),
      el(".message", {}, bar.text));
  }
  function choose(bar) {
    chosen?.element?.classList.remove("chosen");
    chosen = bar;
    if (!visible(bar)) show(bar.from - width() / 4, bar.from + width() * 3 / 4);
    else if (!bar.element?.isConnected) draw();
    bar.element.classList.add("chosen");
    describe(bar);
  }

  function onkeydown(event) {
    const move = (by) => {
      choose(bars[Math.min(bars.length - 1, Math.max(0, bars.indexOf(chosen) + by))]);
      chosen.element.scrollIntoView({ block: "nearest" });
    };
    const action = {
      ArrowDown: () => move(1), ArrowUp: () => move(-1), ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2),
      "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => show(whole.from, whole.to), Enter: () => chosen && zoomTo(chosen),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
  function onwheel(event) {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), timeAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / axis.clientWidth);
    else return;
    event.preventDefault();
  }
  function dragged(event) {
    const [from, to] = [dragFrom, timeAt(event)].sort((a, b) => a - b);
    return dragFrom !== null && (to - from) / width() > 0.005 ? { from, to } : null;
  }
  function onpointerdown(event) { dragFrom = event.button === 0 && event.target.closest(".track") ? timeAt(event) : null; }
  function onpointermove(event) {
    const range = event.buttons && dragged(event);
    brush.hidden = !range;
    if (!range) return;
    chart.setPointerCapture(event.pointerId);
    Object.assign(brush.style, place(range));
  }
  function onpointerup(event) {
    const range = dragged(event);
    [dragFrom, brush.hidden] = [null, true];
    if (range) show(range.from, range.to);
  }

  const legend = [["passed", "passed"], ["failed", "failed or disrupted"], ["errored", "errored"], ["flaky", "excused"], ["retried", "retried"], ["blind", "not watched"]]
    .filter(([tone]) => bars.some((bar) => bar.tone === tone)).concat(upgrades.length ? [["upgrade", "upgrade"]] : []);
  return el("section.stack", { id: "timeline" },
    el(".row", {}, el("h3.grow", {}, "Timeline"), legend.map(([tone, text]) => el(`span.swatch.small.soft.wide.${tone}`, {}, text)),
      el("button", { "aria-label": "Zoom out", onclick: () => zoom(2) }, "−"),
      el("button", { "aria-label": "Zoom in", onclick: () => zoom(0.5) }, "+"),
      el("button", { onclick: () => show(whole.from, whole.to) }, "All")),
    chart, readout);
}
