"""Findings in plain words, for the command and the service alike."""

import math
from collections.abc import Callable, Sequence

from streaming_core.results import Finding, Sign

COLUMNS_NAMED = 3  # more would bury the rest of the sentence
NAME_CHARACTERS = 40
FIGURES = 4  # significant ones, unless it takes more to tell two values apart
EXACT_FIGURES = 15
EPSILON_STEP = 0.05
MOST_EPSILON = 0.49
FEWEST_TO_COUNT_IN = 0.02  # share of the rows; a smaller group is left out at any useful epsilon
FEWEST_ROWS = 5  # fewer are never clearly more than an epsilon allows for


def sentence(finding: Finding, where: Callable[[int], str]) -> str:
    """What was found, where, and what became of it. `where` words one of a finding's rows.

    >>> sign = Sign(0, "Pressure", -999.0, 0.0, 1013.2)
    >>> finding = Finding("code", 0.05, (sign,), 0, 19, 999, True, 100.6)
    >>> sentence(finding, lambda row: f"line {row + 2}")
    'Pressure is -999 in 5.0% of rows, from line 21 on; left out'
    """
    what = _code(finding) if finding.kind == "code" else _group(finding)
    fate = "counted in, as too many to be outliers" if finding.kind == "mode" else "left out"
    return f"{what}, {_span(finding, where)}; {fate}"


def advice(
    finding: Finding, spelled: Callable[[str, str], str], scaled: bool = False
) -> str | None:
    """The setting that would change the outcome, if one would.

    `spelled` words a setting's name, "missing" or "epsilon", with a number for it. `scaled` says
    that a scale was given.

    >>> finding = Finding("mode", 0.27, (Sign(0, "load", 90.0, 1.0, 2.0),), 0, 0, 99, True, 24.0)
    >>> advice(finding, "--{}={}".format)
    'if these rows are faulty, --epsilon=0.3 leaves them out'
    """
    if finding.kind == "code":
        setting = spelled("missing", _exact(finding.columns[0].value))
        return f"if it means no reading, {setting} says so, and these rows are no longer outliers"
    if finding.kind == "mode":
        steps = math.floor(finding.share / EPSILON_STEP + 0.25) + 1
        setting = spelled("epsilon", f"{min(steps * EPSILON_STEP, MOST_EPSILON):.2g}")
        return f"if these rows are faulty, {setting} leaves them out"
    if finding.share < max(FEWEST_TO_COUNT_IN, FEWEST_ROWS / (finding.last_row + 1)):
        return None
    setting = spelled("epsilon", f"{finding.share / 4:.1g}") + ", with no scale given," * scaled
    return f"if these rows are sound, a smaller share such as {setting} can count them in"


def _code(finding: Finding) -> str:
    value, share = _exact(finding.columns[0].value), _percent(finding.share)
    if len(finding.columns) + finding.more_columns == 1:
        return f"{_name(finding.columns[0])} is {value} in {share} of rows"
    return f"{_names(finding)} are {value} in up to {share} of rows each"


def _group(finding: Finding) -> str:
    share, signs = _percent(finding.share), finding.columns
    count = len(signs) + finding.more_columns
    if not signs:
        return f"{share} of rows stand apart"
    if count <= COLUMNS_NAMED:
        return f"{_joined([_told(sign) for sign in signs])} in {share} of rows"
    how = "are scattered" if all(map(_is_scattered, signs)) else "stand apart"
    return f"{share} of rows {how} in {count:,} columns, most of all where {_told(signs[0])}"


def _is_scattered(sign: Sign) -> bool:
    return sign.spread > abs(sign.value - sign.usual)


def _told(sign: Sign) -> str:
    value, usual = _told_apart(sign.value, sign.usual)
    if _is_scattered(sign):
        spread, usual = _rounded(sign.spread, 2), _rounded(sign.usual, FIGURES)
        return f"{_name(sign)} varies by {spread} (usually near {usual})"
    about = f"about {value}" if sign.spread else value
    return f"{_name(sign)} is {about}" + ("" if math.isnan(sign.usual) else f" (usually {usual})")


def _told_apart(value: float, usual: float) -> tuple[str, str]:
    """Both, to enough figures that their difference shows two of its own."""
    size, gap = max(abs(value), abs(usual)), abs(value - usual)
    needed = math.ceil(math.log10(size / gap)) + 2 if 0 < gap < math.inf else 0
    figures = min(max(FIGURES, needed), EXACT_FIGURES)
    return _rounded(value, figures), _rounded(usual, figures)


def _rounded(value: float, figures: int) -> str:
    whole = len(f"{abs(value):.0f}")  # 65535 reads better than 6.554e+04
    return f"{value:.{whole if figures < whole <= EXACT_FIGURES else figures}g}"


def _exact(value: float) -> str:
    return repr(value).removesuffix(".0")


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 else "under 0.1%"


def _name(sign: Sign) -> str:
    if sign.name is None:
        return f"column {sign.index + 1}"
    cut = len(sign.name) > NAME_CHARACTERS
    return sign.name[:NAME_CHARACTERS] + "..." * cut


def _names(finding: Finding) -> str:
    names = [_name(sign) for sign in finding.columns[:COLUMNS_NAMED]]
    more = len(finding.columns) + finding.more_columns - len(names)
    return _joined([*names, f"{more:,} more column{'s' * (more > 1)}"] if more else names)


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _span(finding: Finding, where: Callable[[int], str]) -> str:
    first = where(finding.first_row)
    if finding.first_row == finding.last_row:
        return f"at {first}"
    return f"from {first} on" if finding.arriving else f"from {first} to {where(finding.last_row)}"
