"use strict";

// Links chemiscope's map and structure panels to the report's own controls.
const tour = JSON.parse(document.getElementById("tour").textContent);
const element = (id) => document.getElementById(id);

// Coordinates are little-endian 16-bit integers in base 64: every x, then every y, then every z.
function loadStructure(index, { data }) {
  const molecule = tour.molecules[tour.moleculeOf[index]];
  const bytes = new DataView(Uint8Array.from(atob(data), (character) => character.charCodeAt(0)).buffer);
  const axis = (number) =>
    Array.from({ length: molecule.size }, (_, atom) => tour.step * bytes.getInt16(2 * (number * molecule.size + atom), true));
  return { ...molecule, x: axis(0), y: axis(1), z: axis(2) };
}

function describe(index) {
  element("frame").textContent = tour.captions[index];
}

// The colour bar numbers a text property's values in their order of appearance.
function explainColours(name) {
  const { values } = tour.dataset.properties[name];
  const categories = typeof values[0] === "string" ? [...new Set(values)] : [];
  element("key").textContent = categories.map((text, number) => `${number}: ${text}`).join("; ");
}

async function start() {
  const panels = { map: "map", meta: "meta", info: "info", structure: "structure", maxStructureViewers: 1, loadStructure };
  const hasStructures = tour.molecules.length > 0;
  document.body.classList.toggle("map-only", !hasStructures);
  const viewer = await (hasStructures ? Chemiscope.DefaultVisualizer : Chemiscope.MapVisualizer).load(panels, tour.dataset);

  const showFrame = viewer.map.onselect;
  viewer.map.onselect = (indexes) => {
    showFrame(indexes);
    describe(indexes.structure);
  };

  for (const name of tour.colourings) {
    element("colouring").add(new Option(name, name));
  }
  element("colouring").onchange = ({ target }) => {
    viewer.map.applySettings({ color: { property: target.value } });
    explainColours(target.value);
  };

  for (let basin = 0; basin < tour.basins; basin++) {
    const button = element("controls").appendChild(document.createElement("button"));
    button.textContent = `Basin ${basin + 1}`;
    button.onclick = () => {
      const indexes = viewer.indexer.fromEnvironment(basin, "structure");
      viewer.map.select(indexes);
      viewer.map.onselect(indexes);
    };
  }
  describe(0);
  window.viewer = viewer;
}

start().catch((error) => {
  element("problem").textContent = `The interactive map could not start, perhaps because WebGL is off: ${error}`;
  console.error(error);
});
