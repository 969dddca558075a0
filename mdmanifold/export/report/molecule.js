// One frame's structure, drawn by 3Dmol.js.

class Molecule {
  constructor(panel, frames) {
    Object.assign(this, { frames, viewer: $3Dmol.createViewer(panel, { backgroundColor: "white" }), fitted: -1 });
    this.home = this.viewer.getView();
  }

  // Coordinates are little-endian 16-bit integers in base 64, three for each atom.
  positions(index) {
    const bytes = new DataView(Uint8Array.from(atob(this.frames.xyz[index]), (character) => character.charCodeAt(0)).buffer);
    return Array.from({ length: bytes.byteLength / 6 }, (_, atom) => [0, 2, 4].map((axis) => this.frames.step * bytes.getInt16(6 * atom + axis, true)));
  }

  show(index, asAtoms) {
    const molecule = this.frames.molecules[this.frames.moleculeOf[index]];
    const positions = this.positions(index);
    const balls = { stick: { radius: 0.17 }, sphere: { scale: 0.24 } };
    const rainbow = { colorscheme: { prop: "index", gradient: "roygb", min: molecule.size, max: 0 } };
    this.viewer.removeAllModels();
    if (molecule.bonds) {
      this.viewer.addModel().addAtoms(beads(molecule, positions));
      this.viewer.setStyle({}, { stick: { radius: 0.6, ...rainbow }, sphere: { radius: 0.8, ...rainbow } });
    } else {
      this.viewer.addModel(asPdb(molecule, positions), "pdb", { keepH: true });
      this.viewer.setStyle({}, balls);
      if (molecule.hetatom && !asAtoms) this.viewer.setStyle({ hetflag: false }, { cartoon: rainbow });
    }
    const colorscheme = "magentaCarbon";
    const radius = molecule.bonds ? 1 : 0.45;
    this.viewer.setStyle({ index: molecule.ligand }, { stick: { radius, colorscheme }, sphere: { radius, colorscheme } });
    // The scale is kept, so that frames can be compared, until one would not fit.
    this.size = Math.max(...positions.map((xyz) => Math.hypot(...xyz)));
    if (this.size > 1.1 * this.fitted) this.fit();
    this.viewer.render();
  }

  fit() {
    this.viewer.zoomTo();
    this.fitted = this.size;
  }

  reset() {
    this.viewer.setView(this.home);
    this.fit();
    this.viewer.render();
  }
}

function beads({ bonds }, positions) {
  const atoms = positions.map(([x, y, z], index) => ({ x, y, z, index, elem: "C", bonds: [], bondOrder: [] }));
  for (const [one, other] of bonds.flatMap(([a, b]) => [[a, b], [b, a]])) {
    atoms[one].bonds.push(other);
    atoms[one].bondOrder.push(1);
  }
  return atoms;
}

// From this format 3Dmol works out the bonds and the secondary structure.
function asPdb({ names, elements, resnames, resids, chains, hetatom }, positions) {
  const field = (value, width) => String(value).slice(-width).padStart(width);
  const lines = positions.map((xyz, atom) => {
    const chain = String.fromCharCode(65 + (Number(chains?.[atom].slice(1) ?? 0) % 26));
    const residue = `${field(resnames?.[atom] ?? "UNK", 3)} ${chain}${field(resids?.[atom] ?? 1, 4)}`;
    const place = xyz.map((value) => value.toFixed(2).padStart(8)).join("");
    const kind = (hetatom?.[atom] ?? true) ? "HETATM" : "ATOM  ";
    return `${kind}${field(atom + 1, 5)} ${field(names[atom], 4)} ${residue}    ${place}${field(elements[atom], 2).padStart(24)}`;
  });
  return lines.join("\n");
}
