"""The page is for sending to others, who have no business with this machine's folders."""

import re
from collections.abc import Iterator

from mdmanifold.frames.inputs import as_list, is_path
from mdmanifold.workflow.subjects.maps import MapSubject

_FILE_SETTINGS = "top", "reference", "index", "windows", "energy", "bias", "hills", "boost", "weights"
_STEP = r"""[^\s/\\'"(),;=]"""
"""A character of the name of a folder that is not known beforehand."""


class WithoutFolders:
    """Cuts the paths in a sentence down to file names, or to as much as tells the map's inputs apart."""

    def __init__(self, subject: MapSubject) -> None:
        self._inputs = dict(zip(subject.origin.files, subject.origin.short_names, strict=True))
        parts = [re.split(r"(?<=[/\\])(?=[^/\\]*$)", path) for path in set(_paths(subject))]
        known = {each[0] for each in parts if len(each) > 1}
        # A path that was typed may start at any of its folders. Only those with spaces and the like need knowing.
        known |= {tail for folder in known for tail in _tails(folder) if not re.fullmatch(rf"({_STEP}*[/\\])*", tail)}
        folders = sorted(known, key=len, reverse=True)
        names = "|".join(re.escape(each[-1]) for each in parts if each[-1])
        starts = [*map(re.escape, folders), rf"(?:[A-Za-z]:)?[/\\]{_STEP}+[/\\]", rf"(?=\S*[/\\](?:{names}))"]
        self._path = re.compile(rf"(?<![\w/\\.])(?:{'|'.join(starts)})(?:{_STEP}*[/\\])*({names}|{_STEP}*)")

    def __call__(self, text: str) -> str:
        return self._path.sub(self._shortened, text)

    def _shortened(self, match: re.Match[str]) -> str:
        ending = match[0].lstrip("./\\")
        meant = [name for file, name in self._inputs.items() if file.endswith(ending)]
        return meant[0] if len(meant) == 1 else match[1]


def _tails(folder: str) -> list[str]:
    return [folder[step.end() :] for step in re.finditer(r"[/\\]", folder)]


def _paths(subject: MapSubject) -> Iterator[str]:
    given = (path for name in _FILE_SETTINGS for path in as_list(subject.record.settings.get(name)))
    return (str(path) for path in [*subject.paths(), *given] if is_path(path))
