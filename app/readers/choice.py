"""Which columns of a table are used, and in what order. Every format asks here."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from app.readers.batch import Batch, Wanted
from app.readers.errors import ReadError, TooLarge, shown
from app.readers.groups import Groups, label
from streaming_core.arrays import Floats
from streaming_core.intake.names import distinct, listed, positions
from streaming_core.intake.rows import Names

MAX_NAME_CHARACTERS = 256
# As pandas and Dask save an index that has no name.
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
DATE_NAME = re.compile(r"(.*[\W_])?(date|datum|time|datetime|timestamp|ts)|.+_at", re.IGNORECASE)
# From 2000 to about 2050: as a spreadsheet's days, as 20240131, and in Unix s, ms, us and ns.
DATE_RANGES = (
    (36_526, 54_789),
    (20_000_101, 20_500_101),
    *((946_684_800 * 1000**power, 2_524_608_000 * 1000**power) for power in range(4)),
)


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    BLANK = auto()  # no value in the first rows: taken for numbers that are yet to come
    LIST = auto()
    LABEL = auto()  # numbers that are no measurements, an index or dates: used only if asked for


@dataclass(frozen=True)
class Choice:
    places: Sequence[int]  # of the columns to use, in the order to use them
    columns: Names
    left_out: tuple[str, ...] = ()
    vector: bool = False  # the one column holds a whole row in each cell
    group: int | None = None  # the place of the column that rows are grouped by


def tidy(name: str) -> str:
    """A name without outer spaces, in one Unicode form, and fit to be encoded."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode()).strip()


def holds_dates(name: str, values: Iterable[float]) -> bool:
    """Whether a numeric column is both named like dates and in the range of some."""
    if len(name) > MAX_NAME_CHARACTERS or not DATE_NAME.fullmatch(name.strip()):
        return False
    found = list(values)
    return any(all(low <= value <= high for value in found) for low, high in DATE_RANGES)


def choose_named(names: Sequence[str], kinds: Sequence[Kind], wanted: Wanted) -> Choice:
    """The wanted columns; if none are, the one list column, or else all that hold numbers."""
    names = _respelled([tidy(name) for name in names], wanted.columns or ())
    kinds = [
        Kind.LABEL if INDEX_NAME.fullmatch(name) else kind
        for name, kind in zip(names, kinds, strict=True)
    ]
    if (group := _named_group(names, wanted)) is not None:
        kinds[group] = Kind.TEXT
    try:
        places = (_match if wanted.columns else _find)(names, kinds, wanted)
        used = distinct([names[place] for place in places])
    except ValueError as error:
        raise ReadError(str(error)) from error
    if too_long := [name for name in used if len(name) > MAX_NAME_CHARACTERS]:
        raise TooLarge(f"column name {shown(too_long[0])} is over {MAX_NAME_CHARACTERS} characters")
    taken = {*places, group}
    left_out = tuple(
        name[:MAX_NAME_CHARACTERS] for place, name in enumerate(names) if place not in taken
    )
    if lists := [names[place] for place in places if kinds[place] is Kind.LIST]:
        if len(places) > 1 or (wanted.columns and not wanted.picked):
            fix = "send only the columns to use" if wanted.over_http else wanted.how_to_pick
            raise ReadError(
                f"column {listed(lists)} holds lists, but a row is either one list or "
                f"several numbers; {fix}"
            )
        return Choice(places, None, left_out, vector=True, group=group)
    wanted.check_dim(len(places))
    return Choice(places, used, left_out, group=group)


def choose_unnamed(kinds: Sequence[Kind], wanted: Wanted) -> Choice:
    """The columns of a table with no header, where they go by number."""
    if Kind.LIST in kinds:
        choice = choose_named([str(place + 1) for place in range(len(kinds))], kinds, wanted)
        return replace(
            choice, columns=None, left_out=tuple(map("column {}".format, choice.left_out))
        )
    group = _numbered_group(len(kinds), wanted)
    if wanted.picked or len(kinds) - (group is not None) == wanted.dim:
        return choose_all(len(kinds), wanted)
    kinds = [Kind.TEXT if place == group else kind for place, kind in enumerate(kinds)]
    places = [place for place, kind in enumerate(kinds) if kind is not Kind.TEXT]
    if len(places) != wanted.dim:
        places = _find([str(place + 1) for place in range(len(kinds))], kinds, wanted)
    wanted.check_dim(len(places))
    taken = {*places, group}
    left_out = tuple(f"column {place + 1}" for place in range(len(kinds)) if place not in taken)
    return Choice(places, wanted.columns, left_out, group=group)


def choose_all(width: int, wanted: Wanted) -> Choice:
    """Every column of a plain matrix, or those picked by number."""
    group = _numbered_group(width, wanted)
    if wanted.picked and wanted.columns:
        return Choice([_numbered(name, width) for name in wanted.columns], None, group=group)
    wanted.check_dim(width - (group is not None))
    places = range(width) if group is None else [*range(group), *range(group + 1, width)]
    return Choice(places, wanted.columns, group=group)


def matrix_batch(rows: Floats, wanted: Wanted, start: int = 1) -> Batch:
    """The batch for a plain matrix."""
    choice = choose_all(rows.shape[1], wanted)
    groups = None
    if choice.group is not None:
        groups = Groups.of(list(map(label, rows[:, choice.group].tolist())))
    rows = rows[:, choice.places] if wanted.picked or groups else rows
    return Batch(rows, choice.columns, start=start, places=choice.places, groups=groups)


def _numbered(name: str, width: int) -> int:
    if not (name.isdecimal() and 1 <= int(name) <= width):
        raise ReadError(f"the columns have no names; pick them by number, from 1 to {width}")
    return int(name) - 1


def _numbered_group(width: int, wanted: Wanted) -> int | None:
    return None if wanted.group_by is None else _numbered(wanted.group_by, width)


def _named_group(names: list[str], wanted: Wanted) -> int | None:
    if (name := wanted.group_by) is None:
        return None
    places = [at for at, each in enumerate(_respelled(names, [name])) if each == name]
    if len(places) != 1:
        fault = "repeated" if places else "missing"
        raise ReadError(f"{fault} column {shown(name)} to group by; there are {listed(names)}")
    return places[0]


def _respelled(names: list[str], wanted: Sequence[str]) -> list[str]:
    """`names`, with any that differs from an absent wanted one only in case spelled its way."""
    absent = {tidy(name).casefold(): name for name in set(wanted) - set(names)}
    if not absent:
        return names
    exact = set(wanted)
    return [name if name in exact else absent.get(name.casefold(), name) for name in names]


def _match(names: Sequence[str], kinds: Sequence[Kind], wanted: Wanted) -> list[int]:
    asked = set(wanted.columns or ())
    offered = [
        place
        for place, name in enumerate(names)
        if name in asked or (kinds[place] is Kind.NUMBER and not wanted.picked)
    ]
    if wanted.picked and (absent := sorted(asked - set(names))):
        raise ReadError(f"missing column {listed(absent)}; there are {listed(names)}")
    if wanted.picked and (text := [names[at] for at in offered if kinds[at] is Kind.TEXT]):
        raise ReadError(f"column {listed(text)} does not hold numbers")
    order = positions([names[place] for place in offered], wanted.columns or ())
    return [offered[index] for index in order]


def _find(names: Sequence[str], kinds: Sequence[Kind], wanted: Wanted) -> list[int]:
    if Kind.LIST not in kinds and Kind.NUMBER not in kinds:
        usable = Kind.LABEL in kinds or Kind.BLANK in kinds
        hint = f"; to use dates, an index or a column that starts blank, {wanted.how_to_pick}"
        raise ReadError(
            f"no column holds numbers; there are {listed(names) or 'none'}{hint * usable}"
        )
    best = (Kind.LIST,) if Kind.LIST in kinds else (Kind.NUMBER, Kind.BLANK)
    return [place for place, kind in enumerate(kinds) if kind in best]
