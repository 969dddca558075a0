// Links the map, the molecule and the controls.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("frames").textContent);
const add = (parent, tag, words = "") => Object.assign(parent.appendChild(document.createElement(tag)), { textContent: words });
const colouring = () => data.colourings[element("colouring").selectedIndex];
const rounded = (value) => Number(value.toPrecision(3));

function describe(index) {
  const basin = data.basins[data.basin[index]];
  const energy = basin.energies[data.system[index]];
  const { title, values, limits, name } = colouring();
  const isTold = !limits || ["time", "frame", "local free energy"].includes(name);
  return [
    data.captions[index],
    `Basin ${data.basin[index] + 1}: ${basin.name}`,
    energy && `Free energy of the basin: ${energy}`,
    data.local && `${data.local.label}: ${data.local.values[index].toFixed(1)} ${data.local.unit}`,
    !isTold && `${title}: ${rounded(values[index])}`,
  ].filter(Boolean).join("\n");
}

function hover(index, spot) {
  const [tip, plot] = [element("hover"), element("plot")];
  tip.hidden = index < 0;
  if (tip.hidden) return;
  tip.textContent = describe(index);
  tip.style.left = 0;
  tip.style.left = `${Math.max(0, Math.min(spot[0] + 14, plot.clientWidth - tip.offsetWidth - 1))}px`;
  tip.style.top = `${spot[1] + 18}px`;
}

function show(index) {
  map.pick(index);
  element("frame").textContent = describe(index);
  if (molecule) molecule.show(index, element("atoms").checked);
  else if (data.molecules.length) showPortrait(data.basin[index]);
}

function visit(index) {
  if (!map.isShown(index)) element("system").value = "";
  applyControls();
  show(index);
  element("viewer").scrollIntoView({ block: "nearest" });
  element("picked").scrollIntoView({ block: "nearest" });
}

function showPortrait(basin) {
  const picture = document.querySelectorAll("article")[basin]?.querySelector("img");
  element("structure").replaceChildren(...(picture ? [picture.cloneNode()] : []));
  add(element("structure"), "p", "Without WebGL, only the basin's typical structure can be shown.").className = "note";
}

function paint() {
  const { title, values, categories, limits, cyclic, colours } = colouring();
  const key = element("key");
  key.replaceChildren();
  add(key, "b", title);
  if (categories) {
    categories.forEach((name, n) => {
      const entry = add(key, "span");
      add(entry, "i").style.background = colours[n];
      entry.append(name);
    });
    return map.colour((index) => colours[values[index]]);
  }
  const share = (value) => (value - limits[0]) / (limits[1] - limits[0] || 1);
  const bar = Object.assign(add(key, "div"), { className: "bar" });
  bar.style.background = `linear-gradient(to right, ${colours})`;
  for (const tick of ticks(limits, 4)) add(bar, "span", tick.toLocaleString("en", { maximumSignificantDigits: 9 })).style.left = `${100 * share(tick)}%`;
  const within = (part) => (cyclic ? part - Math.floor(part) : Math.min(Math.max(part, 0), 1));
  map.colour((index) => colours[Math.round(within(share(values[index])) * (colours.length - 1))]);
}

// The menus are the only state, since a browser restores them by itself on Back and on reloading.
let applied = "";
function applyControls() {
  const [system, state] = [element("system").value, `${element("colouring").value} ${element("system").value}`];
  if (state === applied) return;
  applied = state;
  map.isShown = (index) => system === "" || data.system[index] === Number(system);
  map.basins = data.basins.map((basin) => (system === "" ? basin : { ...basin, frame: basin.frames[system] }));
  map.draw();
  paint();
  element("frame").textContent = describe(map.picked);
}

function startMolecule() {
  try {
    return data.molecules.length && document.createElement("canvas").getContext("webgl2") ? new Molecule(element("structure"), data) : null;
  } catch {
    return null;
  }
}

data.colourings.forEach(({ name }) => element("colouring").add(new Option(name, name)));
data.systems.forEach((name, system) => {
  element("system").add(new Option(name, system));
  const row = add(element("typical"), "div");
  add(row, "span", data.systems.length > 1 ? `Typical of ${name} in basin` : "Typical of basin");
  data.basins.forEach(({ frames, colours, name }, basin) => {
    if (frames[system] === null) return;
    const button = Object.assign(add(row, "button", basin + 1), { title: name });
    [button.dataset.frame, button.style.background, button.style.color] = [frames[system], ...colours];
  });
});
element("systems").hidden = data.systems.length < 2;
element("viewer").classList.toggle("map-only", !data.molecules.length);

const map = new FrameMap(element("map"), data.axes, data.basins, visit, hover);
const molecule = startMolecule();
element("cartoon").hidden = !(molecule && data.molecules.some((each) => each.hetatom));

for (const link of document.querySelectorAll("a[data-frame], button[data-frame]")) {
  link.onclick = (event) => {
    event.preventDefault();
    visit(Number(link.dataset.frame));
  };
}
element("colouring").onchange = element("system").onchange = applyControls;
element("atoms").onchange = () => show(map.picked);
element("closer").onclick = () => map.zoom(2);
element("farther").onclick = () => map.zoom(0.5);
element("reset").onclick = () => {
  map.reset();
  molecule?.reset();
};
// Restoring comes just after this event.
addEventListener("pageshow", () =>
  setTimeout(() => {
    applyControls();
    show(map.picked);
    document.body.dataset.ready = true;
  }),
);
