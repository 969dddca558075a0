"""Delimited text as people save it: find the separator, the decimal mark and the header, then let pandas parse it."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from mdmanifold.errors import InputError, warn

_SAMPLE_LINES = 60
_SAMPLE_BYTES = 200_000
_NUMBER = {mark: re.compile(rf"[-+]?(\d+([{mark}]\d+|\.)?|[{mark}]\d+)([eE][-+]?\d+)?", re.ASCII) for mark in ".,"}
_MISSING = re.compile(r"[-+]?(nan|inf(inity)?)|n/?a|null|none|#[A-Z/0]+[!?]?|\*+", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[fpnuµ]?s|nm|[AÅ]|deg(rees)?|rad|k(J|cal)/mol|-")
_COMMENT = r"[ \t]*(?!#(?:N/A|DIV/0|VALUE!|REF!|NUM!|NAME\?))[#@%]"  # a spreadsheet's error cells are not comments
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average|avg|median|std ?(dev)?|stdev|sd|min|max):?", re.IGNORECASE)
_NO_DATA = re.compile(rf'{_COMMENT}|[\s,;|"]*$')


class _UnevenRowsError(InputError):
    """Another separator may yet fit."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    """A space stands for any run of spaces and tabs."""
    decimal: str

    def split(self, line: str, quoting: int = csv.QUOTE_MINIMAL) -> list[str]:
        if self.separator == " ":
            line = line.replace("\t", " ").strip()
        reader = csv.reader([line], delimiter=self.separator, skipinitialspace=True, quoting=quoting)  # type: ignore[arg-type]
        return [cell.strip() for cell in next(reader)]

    def is_number(self, cell: str) -> bool:
        return _NUMBER[self.decimal].fullmatch(cell) is not None


_DIALECTS = [_Dialect(separator, decimal) for separator in "\t;|, " for decimal in ".,"]


@dataclass(frozen=True)
class ParsedText:
    cells: pd.DataFrame
    """Columns are numbered from 0."""
    header: list[str] | None
    quoted: frozenset[int]
    """Columns in quotes beside others without, which is how R writes categories."""


def parse_text(content: bytes, name: str, width: int | None = None) -> ParsedText | None:
    """Parse UTF-8 text with Unix line ends; None if it holds no numbers. `width` is the column count, where known."""
    lines = _first_lines(content)
    sample = [line for _, line in lines if not _NO_DATA.match(line)]
    dialects = [_Dialect(" ", ".")] if width else _plausible_dialects(sample)
    failures = []
    for dialect in dialects:
        try:
            return _parse(content, lines, dialect, name, width)
        except _UnevenRowsError as error:  # doubled tabs, say, may first appear below the sample
            failures.append(error)
    if failures:
        raise failures[0]
    return None


def _first_lines(content: bytes) -> list[tuple[int, str]]:
    """The opening comments and the first rows, each with its offset."""
    lines, offset, rows, size = [], 0, 0, 0
    for raw in io.BytesIO(content):
        line = raw.decode(errors="replace").rstrip("\n")
        lines.append((offset, line))
        offset += len(raw)
        if not _NO_DATA.match(line):
            rows, size = rows + 1, size + len(raw)
        if rows >= _SAMPLE_LINES or (rows >= 5 and size > _SAMPLE_BYTES):
            break
    return lines


def _plausible_dialects(sample: list[str]) -> list[_Dialect]:
    """Best first: the dialects that turn most digits into numbers, leave fewest in debris, and give even rows."""
    scores = {}
    for dialect in _DIALECTS:
        if dialect.separator != " " and not any(dialect.separator in line for line in sample[-2:]):
            continue
        try:
            rows = [dialect.split(line) for line in sample[len(sample) // 3 :]]
        except csv.Error:  # a whole line taken for one enormous cell
            continue
        read = debris = 0
        for cell in (cell for row in rows for cell in row):
            if dialect.is_number(cell):
                read += sum(map(str.isdigit, cell))
            elif not re.search(r"[^\W\d_eE]", cell):
                debris += sum(map(str.isdigit, cell))
        scores[dialect] = read, debris, len({len(row) for row in rows[:-1]}) > 1
    most = max((read for read, _, _ in scores.values()), default=0)
    ranked = sorted((d for d in scores if scores[d][0] > 0.6 * most), key=lambda d: scores[d][1:])
    return [dialect for dialect in ranked if scores[dialect][1] == scores[ranked[0]][1]]


def _parse(
    content: bytes, lines: list[tuple[int, str]], dialect: _Dialect, name: str, width: int | None
) -> ParsedText | None:
    rows = {number: dialect.split(line) for number, (_, line) in enumerate(lines) if not _NO_DATA.match(line)}
    with_numbers = [row for row in rows.values() if any(map(dialect.is_number, row))]
    if not with_numbers:
        return None
    later = with_numbers[len(with_numbers) // 3 :]
    known_width = width is not None
    width = width or Counter(map(len, later)).most_common(1)[0][0]
    full = [row for row in later if len(row) == width] or [["0"] * width]
    numeric = [c for c in range(width) if 2 * sum(dialect.is_number(row[c]) for row in full) >= len(full)]
    first = _first_data_line(rows, dialect, width, numeric)
    header = _header([line for _, line in lines[:first]], dialect, width, full)
    _refuse_ambiguous_commas(name, dialect, full, [row for number, row in rows.items() if number < first])

    body = content[lines[first][0] :]
    if any(mark in body for mark in (b"#", b"@", b"%")):
        body = re.sub(rf"(?m)^{_COMMENT}.*".encode(), b"", body)
    if header and first - 1 in rows:  # files joined with cat repeat their header
        body = body.replace(b"\n" + content[lines[first - 1][0] : lines[first][0]], b"\n\n")
    body = _without_cut_line(_without_totals(body, dialect, name), dialect, full, known_width, name)
    cells = _read_cells(body, dialect, width, name, first) if body.strip() else pd.DataFrame(columns=range(width))

    marks = dialect.split(lines[first][1], csv.QUOTE_NONE)
    quoted = {c for c in numeric if len(marks) == width and marks[c].startswith('"')}
    return ParsedText(cells, header, frozenset(quoted if len(quoted) < len(numeric) else ()))


def _first_data_line(rows: dict[int, list[str]], dialect: _Dialect, width: int, numeric: list[int]) -> int:
    """Where the data starts. A damaged first row belongs to the data, so that it is reported and not passed over."""

    def values(row: list[str]) -> list[bool]:
        return [dialect.is_number(row[c]) or bool(_MISSING.fullmatch(row[c])) for c in numeric if c < len(row)]

    numbers = list(rows)
    fractions = any(dialect.decimal in cell for cell in rows[numbers[-1]])
    if fractions or rows[numbers[0]][0] == "":
        numbers = [n for n in numbers if n not in numbers[:1] or not _counts_columns(rows[n])] or numbers
    start = next((i for i, n in enumerate(numbers) if len(rows[n]) >= width and all(values(rows[n]))), 0)
    while start:
        above = rows[numbers[start - 1]]
        if not ((len(above) == width and any(values(above))) or all(map(dialect.is_number, above))):
            break
        start -= 1
    return numbers[start]


def _counts_columns(row: list[str]) -> bool:
    """Whether the row is a header such as 0,1,2, which pandas writes for unnamed columns."""
    cells = row if row[0].isdigit() else row[1:]
    return len(cells) > 1 and any(cells == [str(start + c) for c in range(len(cells))] for start in (0, 1))


def _header(above: list[str], dialect: _Dialect, width: int, data: list[list[str]]) -> list[str] | None:
    """The best line of names among titles, comments, units and group headings. R's lacks a name for the row names."""
    row_names = len({row[0] for row in data}) == len(data) and not any(dialect.decimal in row[0] for row in data)
    filled = max(c + 1 for row in data for c, cell in enumerate(row) if cell)
    plain = [line for line in above if not _NO_DATA.match(line)]
    comments = [line.strip().lstrip("#%") for line in above if line.strip().startswith(("#", "%"))]
    candidates = [(dialect, line) for line in plain[-2:]]
    candidates += [(way, line) for line in comments[-1:] for way in (dialect, _Dialect(",", "."), _Dialect(" ", "."))]
    best, most = None, 0
    for way, line in candidates:
        if way.separator == " ":
            line = re.sub(r"\s+(?=[(\[])", "", line)  # "time (ps)" is one name
        names = way.split(line) if line.strip() else []
        if filled <= len(names) < width:
            names += [""] * (width - len(names))
        if len(names) != width and not (row_names and line in plain and len(names) == width - 1):
            continue
        if names[0] and 2 * sum(map(bool, names)) <= filled:  # a title, padded with separators
            continue
        distinct = len({name for name in names if name and not _UNIT.fullmatch(name)}) + 1
        if distinct > most:
            best, most = names, distinct
    return best


def _refuse_ambiguous_commas(name: str, dialect: _Dialect, data: list[list[str]], above: list[list[str]]) -> None:
    with_commas = [cell for row in data for cell in row if "," in cell and dialect.is_number(cell)]
    grouped = with_commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in with_commas)
    if grouped and dialect.separator != ";":
        example, doubt = with_commas[0], "a decimal mark or a thousands separator"
    elif (
        dialect.separator == ","
        and [len(row) for row in above] == [1]
        and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in data)
    ):
        example, doubt = ",".join(data[0]), "a decimal mark or a separator between two columns"
    else:
        return
    raise InputError(f"{name}: the comma in {example} could be {doubt}. Save the table with decimal points.")


def _without_totals(body: bytes, dialect: _Dialect, name: str) -> bytes:
    """A spreadsheet's closing rows, such as Total or Mean, are no frames. A word that is found above is a label."""
    end = len(body)
    while end > 0:
        start = body.rfind(b"\n", 0, end - 1) + 1
        line = body[start:end].decode(errors="replace").rstrip("\n")
        if not _NO_DATA.match(line):
            word = next((cell for cell in dialect.split(line) if cell), "")
            if not (start and _TOTAL.fullmatch(word)) or word.encode() in body[:start]:
                break
            warn(f"{name}: the row {word!r} at the end of the data is no frame, and was left out.")
            body = body[:start]
        end = start
    return body


def _without_cut_line(body: bytes, dialect: _Dialect, data: list[list[str]], known_width: bool, name: str) -> bytes:
    """A program that is running or was killed leaves half a line, which may end in the middle of a number."""
    end = len(body.rstrip())
    start = body.rfind(b"\n", 0, end) + 1
    line = body[start:].split(b"\n")[0].decode(errors="replace")
    if _NO_DATA.match(line):
        return body
    cells = dialect.split(line)
    cut = len(cells) < max(c + 1 for row in data for c, cell in enumerate(row) if cell)
    if not cut and not body.endswith(b"\n"):
        decimals = [row[-1].partition(dialect.decimal)[2] for row in data[:-1] if dialect.is_number(row[-1])]
        lengths = set(map(len, decimals))
        fixed_format = len(lengths) == 1 and (known_width or any(digits.endswith("0") for digits in decimals))
        cut = fixed_format and len(cells[-1].partition(dialect.decimal)[2]) < max(lengths) >= 3
    if cut:
        warn(f"{name}: the incomplete line {line.strip()[:60]!r} at the end of the data was left out.")
    return body[:start] if cut else body


def _read_cells(body: bytes, dialect: _Dialect, width: int, name: str, lines_above: int) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # stray text is reported with its row later
            warnings.simplefilter("error", pd.errors.ParserWarning)
            cells = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                decimal=dialect.decimal,
                header=None,
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                encoding_errors="replace",
            )
        # Without separators, a missing cell moves its neighbours into the wrong columns.
        if dialect.separator == " " and cells[width - 1].isna().any():
            _refuse_ragged(body, dialect, width, name, lines_above)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        _refuse_ragged(body, dialect, width, name, lines_above)
        raise InputError(f"{name} cannot be read as a table ({error}). Check its quotes and separators.") from error
    if dialect.decimal == ",":  # pandas leaves the numbers of a column with stray text unconverted
        for column in cells.select_dtypes(exclude=["number", "bool"]):
            cells[column] = cells[column].map(
                lambda cell: (
                    cell.replace(",", ".") if dialect.is_number(str(cell).strip()) and cell == str(cell) else cell
                )
            )
    filled = cells.notna().any(axis=1)
    return cells if filled.all() or dialect.separator == " " else _without_empty_rows(cells, body, filled)


def _without_empty_rows(cells: pd.DataFrame, body: bytes, filled: pd.Series) -> pd.DataFrame:
    """Rows of bare separators are no data. Rows of NaN are frames, and stay to be reported."""
    if re.search(rb"(?im)^[\s,;|]*(nan|n/?a)[\s,;|]", body):
        return cells
    return cells[filled].reset_index(drop=True)


def _refuse_ragged(body: bytes, dialect: _Dialect, width: int, name: str, lines_above: int) -> None:
    for number, raw in enumerate(io.BytesIO(body), lines_above + 1):
        line = raw.decode(errors="replace").rstrip("\n")
        if not _NO_DATA.match(line) and (count := len(dialect.split(line))) != width:
            raise _UnevenRowsError(
                f"{name}, line {number}: {line.strip()[:60]!r} has {count} fields where the other rows have {width}. "
                "Complete or delete that line, or start it with # to make it a comment."
            )
