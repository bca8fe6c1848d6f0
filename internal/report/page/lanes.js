// lanesOf turns a job into the timeline's rows. A bar is {from, to, tone, title, caption, text, log}.
function lanesOf(job, now) {
  const end = instant(job.finished) || now;
  const bar = (from, to, rest) => ({ from: instant(from), to: Math.max(instant(from), instant(to) || end), ...rest });
  const ran = (thing) => thing.status !== "skipped" && instant(thing.started);
  const lanes = [];
  const addGroup = (bars, labelOf) => {
    let first = true;
    for (const [label, group] of groupBy(bars.sort((a, b) => a.from - b.from), labelOf)) {
      for (const [index, row] of withoutOverlaps(group).entries()) {
        lanes.push({ label: index ? "" : label, bars: row, first });
        first = false;
      }
    }
  };

  const stages = job.stages.map((period) =>
    bar(period.started, period.finished, { tone: "stage", title: `stage ${period.stage}`, caption: period.stage }));
  addGroup(stages, () => "Stages");

  const steps = job.steps.filter(ran).map((step) => bar(step.started, step.finished, {
    tone: toneOf(step), title: step.title, caption: step.node || step.when, text: joined(step.status, step.reason), log: step.log,
    lane: `${step.kind} ${step.name}`,
  }));
  const gates = job.gates.filter(ran).map((gate) => bar(gate.started, gate.finished, {
    tone: toneOf(gate), title: `gate ${gate.name}`, caption: gate.name, text: joined(gate.status, gateText(gate)), lane: "gates",
  }));
  addGroup([...steps, ...gates], (each) => each.lane);

  const spans = job.monitors.flatMap((monitor) => monitor.spans ?? []).map((span) => bar(span.from, span.to, {
    tone: span.blind ? "blind" : span.allowed_by ? "flaky" : "failed",
    title: joined(`monitor ${span.monitor}`, span.check, span.object, span.condition),
    caption: span.blind ? "" : span.reason || span.message,
    text: joined(span.blind && "could not look", span.allowed_by && `allowed by ${span.allowed_by}`, span.reason, span.message),
    lane: span.condition ? `${span.object} ${span.condition}` : joined(`monitor ${span.monitor}`, span.check, span.object),
    condition: span.condition,
  }));
  addGroup(spans.filter((span) => span.condition), (each) => each.lane);
  addGroup(spans.filter((span) => !span.condition), (each) => each.lane);
  for (const monitor of job.monitors) {
    if (!monitor.spans?.length && monitor.status === "passed") {
      lanes.push({ label: `monitor ${monitor.name}`, bars: [], first: lanes.at(-1)?.bars.length > 0, empty: "no disruption" });
    }
  }

  // An upgrade lasts from its first step to the end of its last gate.
  const upgrades = [...groupBy(job.steps.filter((step) => step.kind === "upgrade" && ran(step)), (step) => step.name)].map(([name, own]) =>
    extent([...own, ...job.gates.filter((gate) => ran(gate) && `${gate.name} `.startsWith(`upgrade ${name} `))]
      .map((thing) => bar(thing.started, thing.finished))));
  return { lanes, upgrades };
}

// withoutOverlaps spreads bars, which are sorted by their start, over as few rows as they need.
function withoutOverlaps(bars) {
  const rows = [];
  for (const bar of bars) {
    const row = rows.find((each) => each.at(-1).to <= bar.from);
    if (row) row.push(bar);
    else rows.push([bar]);
  }
  return rows;
}

const extent = (bars) =>
  bars.reduce((all, bar) => ({ from: Math.min(all.from, bar.from), to: Math.max(all.to, bar.to) }), { from: Infinity, to: -Infinity });

const isBad = (status) => ["failed", "errored", "aborted"].includes(status);

function toneOf(thing) {
  if (isBad(thing.status) && thing.superseded) return "retried";
  return isBad(thing.status) && thing.optional ? "flaky" : thing.status;
}

const gateText = (gate) => gate.reason || (gate.resets ? `the window began again ${count(gate.resets, "time")}` : "");
