// The frames as dots in an SVG, with axes, the basins' numbers, zooming and picking.

const MARGIN = { left: 50, right: 8, top: 6, bottom: 38 };
const REACH = 24; // pixels from a click to the dot that it means

function shape(parent, tag, attributes = {}, words = "") {
  const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = words;
  return node;
}

// Round numbers between two limits, about `count` of them.
function ticks([low, high], count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 || 0 }, (_, n) => Number(((first + n) * step).toPrecision(12)));
}

function wholeRange(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = 0.06 * (high - low) || 1;
  return [low - margin, high + margin];
}

class FrameMap {
  constructor(svg, axes, basins, onPick, onHover) {
    Object.assign(this, { svg, axes, basins, onPick, picked: 0, isShown: () => true });
    [this.frame, this.cloud, this.marks] = ["axes", "dots", "marks"].map((id) => shape(svg, "g", { id }));
    this.dots = axes[0].values.map(() => shape(this.cloud, "circle"));
    this.reset();
    new ResizeObserver(() => this.draw()).observe(svg.parentNode);

    let start = null;
    const box = shape(svg, "path", { fill: "#0072b222", stroke: "#0072b2" });
    const isDrag = (end) => start && Math.min(Math.abs(end[0] - start[0]), Math.abs(end[1] - start[1])) > 8;
    svg.onpointerdown = (event) => (start = event.pointerType === "mouse" ? this.at(event) : null);
    svg.onpointermove = (event) => {
      const end = this.at(event);
      if (!event.buttons) start = null;
      box.setAttribute("d", isDrag(end) ? `M${start}H${end[0]}V${end[1]}H${start[0]}Z` : "");
      if (event.pointerType === "mouse") onHover(start ? -1 : this.meant(event), end);
    };
    svg.onpointerleave = () => onHover(-1);
    svg.onclick = (event) => {
      const end = this.at(event);
      box.setAttribute("d", "");
      if (isDrag(end)) this.show([0, 1].map((axis) => [start, end].map((spot) => this.value(axis, spot[axis])).sort((a, b) => a - b)));
      else if (this.meant(event) >= 0) onPick(this.meant(event));
      start = null;
    };
    svg.ondblclick = () => this.reset();
  }

  reset() {
    this.show(this.axes.map(({ values }) => wholeRange(values)));
  }

  show(ranges) {
    this.ranges = ranges;
    this.draw();
  }

  // The picked frame keeps its place.
  zoom(factor) {
    this.show(this.ranges.map((ends, axis) => ends.map((end) => end / factor + this.axes[axis].values[this.picked] * (1 - 1 / factor))));
  }

  colour(colourOf) {
    this.dots.forEach((dot, index) => dot.setAttribute("fill", colourOf(index)));
  }

  pick(index) {
    this.picked = index;
    if (!this.isInside(this.spots[index])) this.reset();
    this.ring.setAttribute("transform", `translate(${this.spots[index]})`);
  }

  pixel(axis, value) {
    const [[low, high], [first, last]] = [this.ranges[axis], this.ends[axis]];
    return first + ((value - low) / (high - low)) * (last - first);
  }

  value(axis, pixel) {
    const [[low, high], [first, last]] = [this.ranges[axis], this.ends[axis]];
    return low + ((pixel - first) / (last - first)) * (high - low);
  }

  at({ clientX, clientY }) {
    const { left, top } = this.svg.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  isInside([x, y], by = 0) {
    const [[left, right], [bottom, top]] = this.ends;
    return x >= left + by && x <= right - by && y >= top + by && y <= bottom - by;
  }

  // The frame of the basin's number under the pointer, or else the nearest one, or -1.
  meant(event) {
    const label = event.target.closest(".label");
    if (label) return Number(label.dataset.frame);
    const [x, y] = this.at(event);
    const distances = this.visible.map((index) => Math.hypot(this.spots[index][0] - x, this.spots[index][1] - y));
    return this.visible[distances.indexOf(Math.min(REACH, ...distances))] ?? -1;
  }

  draw() {
    const [width, height] = [this.svg.clientWidth || 600, this.svg.clientHeight || 450]; // a page in the background has no size
    this.svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.ends = [[MARGIN.left, width - MARGIN.right], [height - MARGIN.bottom, MARGIN.top]];
    this.spots = this.dots.map((_, index) => this.axes.map(({ values }, axis) => this.pixel(axis, values[index])));
    this.visible = [];
    const radius = Math.min(4.5, Math.max(1.5, (0.22 * width) / Math.sqrt(this.dots.length)));
    this.dots.forEach((dot, index) => {
      const isVisible = this.isShown(index) && this.isInside(this.spots[index]);
      if (isVisible) this.visible.push(index);
      [dot.cx.baseVal.value, dot.cy.baseVal.value, dot.r.baseVal.value] = [...this.spots[index], isVisible ? radius : 0];
    });
    this.drawAxes(width, height);
    this.drawLabels(width < 500 ? 8 : 10);
    const place = this.isInside(this.spots[this.picked]) ? this.spots[this.picked] : [-99, -99];
    this.ring = shape(this.marks, "g", { id: "ring", fill: "none", transform: `translate(${place})` });
    shape(this.ring, "circle", { r: 6, stroke: "white", "stroke-width": 4 });
    shape(this.ring, "circle", { r: 6, stroke: "black", "stroke-width": 2 });
  }

  drawAxes(width, height) {
    const [[left, right], [bottom, top]] = this.ends;
    this.frame.replaceChildren();
    let path = `M${left},${top}H${right}V${bottom}H${left}Z`;
    for (const tick of ticks(this.ranges[0], Math.max(5, width / 100))) {
      path += `M${this.pixel(0, tick)},${bottom}v4`;
      shape(this.frame, "text", { x: this.pixel(0, tick), y: bottom + 13 }, tick);
    }
    for (const tick of ticks(this.ranges[1], Math.max(5, height / 80))) {
      path += `M${left},${this.pixel(1, tick)}h-4`;
      shape(this.frame, "text", { transform: `translate(${left - 13},${this.pixel(1, tick)})rotate(-90)` }, tick);
    }
    shape(this.frame, "path", { class: "frame", d: path });
    shape(this.frame, "text", { x: (left + right) / 2, y: height - 8 }, this.axes[0].title);
    shape(this.frame, "text", { transform: `translate(${left - 34},${(top + bottom) / 2})rotate(-90)` }, this.axes[1].title);
  }

  // Each number goes where it hides the fewest dots, and neither another number nor a basin's centre.
  drawLabels(radius) {
    this.marks.replaceChildren();
    const lines = shape(this.marks, "g", { stroke: "#1c2330" });
    const labelled = [...this.basins.entries()].filter(([, { frame }]) => this.visible.includes(frame));
    const taken = labelled.map(([, { frame }]) => this.spots[frame]);
    const sample = this.visible.slice(0, 1000).map((index) => this.spots[index]);
    const near = (spots, [x, y], reach) => spots.reduce((sum, spot) => sum + ((spot[0] - x) ** 2 + (spot[1] - y) ** 2 < reach ** 2), 0);
    for (const [basin, { frame, colours }] of labelled) {
      const [x, y] = this.spots[frame];
      const choices = Array.from({ length: 48 }, (_, n) => {
        const [angle, distance] = [(n * Math.PI) / 6, radius * (2.3 + 1.4 * Math.floor(n / 12))];
        const spot = [x + distance * Math.cos(angle), y - distance * Math.sin(angle)];
        const clashes = near(taken, spot, 2.1 * radius) + 9 * !this.isInside(spot, radius);
        return { spot, cost: 1000 * clashes + near(sample, spot, radius) + (2 * distance) / radius };
      });
      const { spot } = choices.reduce((best, each) => (each.cost < best.cost ? each : best));
      taken.push(spot);
      shape(lines, "path", { d: `M${x},${y}L${spot}` });
      const label = shape(this.marks, "g", { class: "label", "data-frame": frame, transform: `translate(${spot})` });
      shape(label, "circle", { r: radius, fill: "white", stroke: colours[0], "stroke-width": 2.5 });
      shape(label, "text", { "font-size": 1.15 * radius }, basin + 1);
    }
  }
}
