"""Every method, feature and command, through the command line and from Python, over frames and atoms."""

from timing import DATA, SCRATCH, best_time, heading, protein_files, row, run_command

import mdmanifold as mm
from mdmanifold.embedding.registry import METHODS

SIZES = (1000, 62), (100_000, 10), (100_000, 62), (10_000, 3000), (1_000_000, 62)
LEGEND = "command seconds / Python seconds / peak GB"


def cell(arguments, call):
    """Python runs first, so that kernels are compiled."""
    in_python = best_time(call, 1)
    if in_python < 10:
        in_python = best_time(call, 1)
    run = run_command(*arguments)
    return f"{run.seconds:.1f} / {in_python:.2f} / {run.gigabytes:.2f}"


def embed_cell(path, top, **options):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    arguments = "embed", path, "--top", top, "-o", "cv.h5", *flags
    return cell(arguments, lambda: mm.embed(path, top=top, progress=False, **options))


def methods():
    heading(f"Methods: {LEGEND}", "Frames x atoms", *(f"{frames:,} x {atoms:,}" for frames, atoms in SIZES))
    for method in METHODS:
        row(method, *(embed_cell(*protein_files(*size), method=method) for size in SIZES))


def features():
    heading(f"Features, with a diffusion map: {LEGEND}", "Features", "Alanine dipeptide, 12,501 frames", "100,000 x 62")
    alanine = DATA / "ala2/run1.xtc", DATA / "ala2/ala2.gro"
    row("torsions", embed_cell(*alanine, features="torsions"), "no backbone")
    for kind in "xyz", "distances", "contacts":
        row(kind, embed_cell(*alanine, features=kind), embed_cell(*protein_files(100_000), features=kind))


def commands():
    columns = []
    for n_frames in 1000, 100_000, 1_000_000:
        path, top = protein_files(n_frames)
        saved = mm.embed(path, top=top, progress=False).save(SCRATCH / "map.h5")
        source, stride = {"inputs": path, "top": top, "progress": False}, max(1, n_frames // 10_000)
        jobs = {
            "project": ([saved, path, "--top", top, "-o", "cv.h5"], lambda r, s=source: r.project(**s)),
            "matrix, up to 10,000 frames": (
                [path, "--top", top, "--stride", stride, "-o", "matrix.h5"],
                lambda _, s=source, n=stride: mm.matrix(**s, stride=n),
            ),
            "compare": ([path, "--top", top, "-o", "compare.png"], lambda _, s=source: mm.compare(**s)),
            "fes": ([saved, "-o", "fes.png"], lambda r: r.free_energy().save(SCRATCH / "fes.png")),
            "basins": ([saved], lambda r: r.basins().to_dict()),
            "explain": ([saved], lambda r: r.explain().to_dict()),
            "report": ([saved, "-o", "report.html"], lambda r: r.report(SCRATCH / "report.html")),
            "export": ([saved, "--format", "csv", "-o", "cv.csv"], lambda r: r.export(SCRATCH / "cv.csv", "csv")),
            "info": ([saved], repr),
        }
        columns.append(
            {
                name: cell([name.split(",")[0], *arguments], lambda call=call, saved=saved: call(mm.load(saved)))
                for name, (arguments, call) in jobs.items()
            }
        )
    heading(f"Other commands, 62 atoms: {LEGEND}", "Frames", "1,000", "100,000", "1,000,000")
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    methods()
    features()
    commands()
