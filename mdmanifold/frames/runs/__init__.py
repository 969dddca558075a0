"""Which frames follow one another in time. `timeline.choose_rows` asks once, and `Origin` keeps the answer."""

from mdmanifold.frames.runs.within import first_rows

__all__ = ["first_rows"]
