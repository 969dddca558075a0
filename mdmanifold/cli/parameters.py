"""The parameters that commands share. Each class of options is spread out as flags, under a heading of the help."""

from typing import Annotated, Any

from cyclopts import Group, Parameter

from mdmanifold.embedding.registry import MethodOptions
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions, RowOptions
from mdmanifold.options.landscape import BasinOptions, FinderOptions, SourceOptions, SurfaceOptions
from mdmanifold.options.method import MapOptions
from mdmanifold.options.run import RunOptions


def _under(heading: str, **more: Any) -> Parameter:
    """Headings come in the order of these calls."""
    return Parameter(name="*", group=Group.create_ordered(heading), **more)


Inputs = Annotated[str, Parameter(required=True)]
MapFile = Annotated[str, Parameter(name="MAP")]
Output = Annotated[str | None, Parameter(name=["--output", "-o"])]

Reading = Annotated[InputOptions | None, _under("Input")]
Mapping = Annotated[MapOptions | None, _under("Map")]
_BASINS = _under("Basins")
Finding = Annotated[BasinOptions | None, _BASINS]
FindingWithoutCount = Annotated[FinderOptions | None, _BASINS]
Energy = Annotated[EnergyOptions | None, _under("Energy")]
Drawing = Annotated[SurfaceOptions | None, _under("Surface")]
Source = Annotated[SourceOptions | None, _under("Trajectories and observables")]
Rows = Annotated[RowOptions | None, _under("Inputs other than a map")]
Bias = Annotated[BiasOptions | None, _under("Biased runs")]
Settings = Annotated[MethodOptions | None, _under("Settings of single methods", negative=None)]
Running = Annotated[RunOptions | None, _under("Running", negative=None)]
