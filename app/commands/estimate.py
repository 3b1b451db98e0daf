"""`steadymean estimate`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from app import sentences
from app.commands import summary
from app.commands.fitting import Fitting
from app.commands.grouping import Group
from app.commands.inputs import Inputs, wanted_by
from app.commands.origins import Origins
from app.commands.output import print_facts, print_json, printable
from streaming_core.results import Estimate, Finding

LOG_BYTES = 2**22  # of line numbers held in memory, before they go to disk


@dataclass(frozen=True)
class Report:
    group: Group
    estimate: Estimate
    findings: list[Finding]


def run(arguments: Namespace) -> None:
    inputs, fitting = Inputs(arguments, arguments.files), Fitting(arguments)
    with SpooledTemporaryFile(LOG_BYTES) as log:
        origins = Origins(log)
        for batch in inputs.batches(wanted_by(arguments)):
            origins.add(inputs.file, batch, fitting.update(batch))
        if arguments.json:
            _print_json(fitting, inputs)
            return
        fitting.check_has_rows(inputs)
        reports = list(_reports(fitting))
        places = origins.find(
            (report.group, row)
            for report in reports
            for finding in report.findings
            for row in (finding.first_row, finding.last_row)
        )
    grouped = arguments.group_by is not None
    for report in reports:
        if grouped:
            print(printable(f"{arguments.group_by} = {report.group or '(blank)'}"))
        summary.print_means(report.estimate)
        print_facts(summary.facts(report.estimate, [] if grouped else inputs.notes()))
        _print_findings(report, places, arguments.scale is not None)
        print(end="\n" * grouped)
    if grouped:
        print_facts([("groups", f"{len(reports):,}"), *inputs.notes()])


def _reports(fitting: Fitting) -> Iterator[Report]:
    for group in list(fitting.streams):
        stream = fitting.streams.pop(group)  # so that what its findings take is let go
        findings = stream.findings()  # first, as the estimate comes with them
        yield Report(group, stream.estimate(), findings)


def _print_findings(report: Report, places: dict[tuple[Group, int], str], scaled: bool) -> None:
    advised = set()
    for at, finding in enumerate(report.findings):
        text = sentences.sentence(finding, lambda row: places[report.group, row])
        print("\n" * (not at) + printable(f"- {text}."))
        advice = sentences.advice(finding, "--{}={}".format, scaled)
        if advice and advice not in advised:
            print(f"  {advice.capitalize()}.")
            advised.add(advice)


def _print_json(fitting: Fitting, inputs: Inputs) -> None:
    from app import schemas  # only here, as its structs take a while to build

    found = {group: schemas.estimate_of(each.estimate()) for group, each in fitting.streams.items()}
    print_json(found.get(None, {"groups": found}), inputs.notes())
