"""Timings as CSV files: the H100 recordings, and the sweeps that `attnlab bench` writes in the same columns."""

import csv
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

H100 = "NVIDIA H100 80GB HBM3, PyTorch 2.11.0+cu130, TF32 off"
RECORDINGS = Path(__file__).parent / "h100"
CHOICES = {"stage": ("embedding", "attention", "projection"), "clock": ("synchronized", "unsynchronized")}
SETTINGS = ["shape", "dtype", "batch", "length", "d_model", "heads"]
COLUMNS = [*SETTINGS, "vocab", "stage", "clock", "median_ms", "p10_ms", "p90_ms"]
WORDS = {"shape", "dtype", "stage", "clock", "kernel", "method", "backward", "what"}  # the other columns hold numbers
Row = dict[str, Any]


def parse(column: str, text: str, decimal_comma: bool = False) -> str | float:
    if column in CHOICES and text not in CHOICES[column]:
        raise ValueError(f"{column} is {text!r}, but must be one of {', '.join(CHOICES[column])}")
    if column in WORDS:
        return text
    whole = not column.endswith(("ms", "mib"))
    with suppress(ValueError):
        number = int(text) if whole else float(text.replace(",", ".") if decimal_comma else text)
        if 0 < number < math.inf:
            return number
    raise ValueError(f"{column} is {text!r}, but must be a positive number such as {1000 if whole else 0.25}")


def recording(name: str, **wanted: object) -> list[Row]:
    """The rows of one H100 recording that have the wanted values: `recording("vocab_sweep", dtype="float32")`."""
    paths = {path.stem: path for path in sorted(RECORDINGS.glob("*.csv"))}
    if name not in paths:
        raise ValueError(f"There is no recording called {name!r}. There are: {', '.join(paths)}.")
    lines = paths[name].read_text(encoding="utf-8").splitlines()
    rows = [{column: parse(column, text) for column, text in row.items()} for row in csv.DictReader(lines)]
    rows = [row for row in rows if wanted.items() <= row.items()]
    if not rows:
        raise ValueError(f"No row of the recording {name!r} has {wanted}. Its columns are {lines[0]}.")
    return rows


def write_sweep(rows: list[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def read_sweep(path: str | Path) -> list[Row]:
    """The rows of a CSV file that `attnlab bench` wrote, even if a spreadsheet has saved it since."""
    data = Path(path).read_bytes()
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    delimiter = max(",;\t", key=text.count)
    reader = csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, [cell.strip().lower() for cell in cells]) for cells in reader if "".join(cells).strip()]
    # The columns' names are the format's version: a column that changes its meaning must change its name.
    while lines and any(lines[0][1].count(column) != 1 for column in COLUMNS):
        del lines[0]
    if len(lines) < 2:
        raise ValueError(f"{path} is not a sweep from `attnlab bench`: it needs timings under {','.join(COLUMNS)}.")
    header = lines[0][1]
    rows: dict[tuple, Row] = {}
    for number, cells in lines[1:]:
        if len(cells) != len(header):
            raise ValueError(f"{path}, line {number} has {len(cells)} values, and the header has {len(header)}.")
        try:
            row = {column: parse(column, cells[header.index(column)], delimiter == ";") for column in COLUMNS}
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}.") from None
        measured = tuple(row[column] for column in COLUMNS if not column.endswith("ms"))
        if rows.setdefault(measured, row) != row:
            raise ValueError(f"{path}, line {number} repeats a measurement with another time. Keep one sweep a file.")
    return list(rows.values())
