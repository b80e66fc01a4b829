// A line chart of [seconds from the end, value] points.
"use strict";

const MARGIN = { top: 16, right: 22, bottom: 26, left: 52 };
const LONGEST_STEP = 10; // seconds; nothing is drawn across a longer time in which Flower took no reading
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}

function stretchesOf(points) {
  const stretches = [];
  points.forEach((point, at) => {
    if (!at || point[0] - points[at - 1][0] > LONGEST_STEP) stretches.push([]);
    stretches.at(-1).push(point);
  });
  return stretches.filter((stretch) => stretch.length > 1);
}

function drawChart(svg, points, endLabel) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const stretches = stretchesOf(points);
  if (!stretches.length) {
    svg.replaceChildren(shape("text", { x: width / 2, y: height / 2, "text-anchor": "middle" }, "Measuring…"));
    return;
  }
  const seconds = 60 * Math.max(1, Math.ceil(-points[0][0] / 60));
  const most = roundUp(Math.max(2, ...points.map(([, value]) => value)));
  const x = (at) => (right + ((right - left) * at) / seconds).toFixed(1);
  const y = (value) => (bottom - ((bottom - top) * value) / most).toFixed(1);
  const ticks = Array.from({ length: seconds > 120 ? seconds / 60 + 1 : 5 }, (_, at) => at);
  svg.replaceChildren(
    ...[0, most / 2, most].flatMap((value) => [
      shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 8, y: y(value), dy: "0.32em", "text-anchor": "end" }, compact.format(value)),
    ]),
    ...ticks.map((tick) => {
      const back = (tick * seconds) / (ticks.length - 1);
      const label = !back ? endLabel : back % 60 ? `−${back} s` : `−${back / 60} min`;
      return shape("text", { x: x(-back), y: height - 8, "text-anchor": "middle" }, label);
    }),
    ...stretches.flatMap((stretch) => {
      const line = stretch.map(([at, value]) => `${x(at)},${y(value)}`).join(" ");
      const area = `${x(stretch[0][0])},${bottom} ${line} ${x(stretch.at(-1)[0])},${bottom}`;
      return [shape("polygon", { points: area }), shape("polyline", { points: line })];
    }),
    shape("circle", { cx: right, cy: y(points.at(-1)[1]), r: 3.5 }),
  );
}
