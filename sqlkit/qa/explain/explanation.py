"""The answer to "why is this number off?", as data and as a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from sqlkit.output.text import format_number, format_percent, pluralize, shorten
from sqlkit.qa.explain.figures import Figure, Measured
from sqlkit.qa.explain.segments import Segment
from sqlkit.qa.explain.trail import Stop
from sqlkit.qa.explain.writes import LastWrite
from sqlkit.runs.records import Run

_AGGREGATE_WORDS = {"count": "values of", "distinct": "distinct values of"}
_WRITES = {"load": "the load of run", "write": "the script of run", "repair": "the repair of run"}


@dataclass(frozen=True)
class Origin:
    """The last table on the trail that has the change."""

    figure: Figure
    partition: str
    write: LastWrite
    task: str | None
    """The task that builds the table."""
    dead_ends: Sequence[str]
    """Why the trail may go further than it could be followed."""

    @property
    def run(self) -> Run | None:
        return None if self.write.is_overwritten else self.write.run


@dataclass(frozen=True)
class Explanation:
    """What `Explainer` found. The command prints `sentence` and `to_dict`, and the page shows the rest."""

    path: Sequence[Stop]
    """From the figure in question to the origin."""
    is_against: bool = False
    """It is compared with a chosen partition, and not with its peers."""
    segments: Sequence[Segment] = ()
    """Those that stand out, the best first."""
    breakdown: Sequence[Segment] = ()
    """The members of the best dimension that moved most. They do not overlap."""
    names: Mapping[str | None, str] = field(default_factory=dict)
    """The names of those members, by their ids."""
    origin: Origin | None = None
    """None if the figure is usual."""
    cleared: Sequence[Measured] = ()
    """A figure of each source of the origin."""
    rows: pa.Table | None = None
    """The first of the origin's rows, masked."""
    notes: Sequence[str] = ()

    @property
    def top(self) -> Measured:
        return self.path[0].whole

    def to_dict(self) -> dict[str, Any]:
        origin = self.origin
        return {
            **_figures(self.top),
            "segments": [
                {
                    "where": _typed(segment),
                    "value": _number(segment.value),
                    "usual": _number(segment.usual),
                    "share": round(segment.share, 4),
                }
                for segment in self.segments
            ],
            "path": [
                {
                    "table": stop.whole.figure.table.name,
                    "column": stop.whole.figure.column,
                    "partition": format_sample(stop.whole.figure.samples[0]),
                    **_figures(stop.whole),
                }
                for stop in self.path
            ],
            "origin": origin
            and {
                "table": origin.figure.table.name,
                "column": origin.figure.column,
                "partition": origin.partition,
                "run": origin.run.id if origin.run else None,
            },
        }

    @property
    def sentence(self) -> str:
        if not self.origin:
            verdict = " That is within its usual range." if self.top.peers and not self.is_against else ""
            return self._comparison + verdict + " No segment stands out." * bool(self.top.peers)
        return f"{self._comparison} {self._segment} {_describe_origin(self.origin)}"

    def label(self, segment: Segment) -> str:
        """Return a segment's members in words, such as "Bund (t1)" or "ios"."""
        is_named = segment in self.breakdown
        members = (
            f"{self.names[value]} ({value})" if is_named and value in self.names else format_member(value)
            for value in segment.where.values()
        )
        return " and ".join(shorten(member, 60) for member in members)

    @property
    def _comparison(self) -> str:
        top, figure = self.top, self.top.figure
        subject, sample = figure_label(figure), figure.samples[0]
        verb = "are" if figure.aggregate in _AGGREGATE_WORDS or subject.endswith("s") else "is"
        where = format_where(self._chosen_rows)
        period = figure.source.period
        when = "from" if len(sample) > 1 else "on" if period and period.unit == "day" else "in"
        start = f"{subject}{f' for {where}' if where else ''} {when} {format_sample(sample)} {verb}"
        value = format_number(top.value)
        if not top.peers:
            return f"{start} {value}. No other partition shows what is usual."
        other = format_sample(top.peers[0])
        if top.value * top.usual <= 0 or not top.change:
            then = f"in {other}" if self.is_against else "usually"
            return f"{start} {value}, against {format_number(top.usual)} {then}."
        usual = f"{'those' if verb == 'are' else 'that'} of {other}" if self.is_against else "the usual"
        if (ratio := top.value / top.usual) >= 2:
            times = f"{ratio:.1f}".removesuffix(".0") if ratio < 10 else f"{ratio:,.0f}"
            return f"{start} {times} times {usual}."
        return f"{start} {format_percent(abs(ratio - 1))} {'above' if top.change > 0 else 'below'} {usual}."

    @property
    def _chosen_rows(self) -> Mapping[str, str | None]:
        figure = self.top.figure
        return {
            n: v
            for n, v in figure.filter.where.items()
            if not (figure.grouping and n == figure.grouping.column)
        }

    @property
    def _segment(self) -> str:
        if not self.top.figure.is_additive:
            return "No segment is named, since only sums and counts split into parts."
        if not self.segments:
            return "No segment stands out."
        best = self.segments[0]
        kinds = " and ".join(f"one {dimension_label(best, name)}" for name in best.where)
        share = "All" if best.share >= 0.995 else format_percent(best.share)
        return f"{share} of that is {kinds}: {self.label(best)}."


def figure_label(figure: Figure) -> str:
    if not figure.column:
        return "Rows"
    label = figure.table.column(figure.column).label
    words = _AGGREGATE_WORDS.get(figure.aggregate)
    return f"{words.capitalize()} {label}" if words else label


def dimension_label(segment: Segment, column: str) -> str:
    label = segment.table.column(column).label
    label = label if label.isupper() else label[:1].lower() + label[1:]
    return label.removesuffix(" id").removesuffix("_id")


def format_sample(sample: Sequence[str]) -> str:
    return sample[0] if len(sample) == 1 else f"{sample[0]} to {sample[-1]}"


def format_member(value: str | None) -> str:
    return "(none)" if value is None else value or "(empty)"


def format_where(where: Mapping[str, str | None]) -> str:
    return " and ".join(f"{name} {format_member(value)}" for name, value in where.items())


def describe_peers(measured: Measured) -> str:
    peers, period = measured.peers, measured.figure.source.period
    unit = "range" if len(peers[0]) > 1 else period.unit if period else "partition"
    return f"the mean of {pluralize(len(peers), unit)}: {', '.join(map(format_sample, peers))}"


def _describe_origin(origin: Origin) -> str:
    figure, run = origin.figure, origin.run
    table = figure.table.name.partition(".")[2]
    place = f"{table}.{figure.column}" if figure.column else f"the rows of {table}"
    place += f" of {origin.partition}" * (len(figure.samples[0]) > 1)
    if run and not figure.table.partition_by:
        # An earlier run may have brought these rows.
        write = f"which run {run.id} wrote last"
    elif run:
        task = f" of the task {run.name}" if run.action == "run" else ""
        write = f"in {_WRITES.get(run.action, 'run')} {run.id}{task}"
    elif earlier := origin.write.run:
        write = f"which was changed outside sqlkit after run {earlier.id}"
    else:
        write = "which no run of this workspace wrote"
    if origin.dead_ends:
        return f"The trail ends at {place}, {write}: {origin.dead_ends[0]}."
    return f"It began in {place}, {write}."


def _figures(measured: Measured) -> dict[str, float | None]:
    return {"value": _number(measured.value), "usual": _number(measured.usual) if measured.peers else None}


def _number(value: float) -> float:
    # A sum of doubles depends on the order of its terms in the last digits.
    value = float(f"{value:.14g}")
    return int(value) if value.is_integer() else value


def _typed(segment: Segment) -> dict[str, object]:
    def typed(name: str, text: str) -> object:
        kind = segment.table.column(name).type
        if pa.types.is_boolean(kind):
            return text.lower() == "true"
        return int(text) if pa.types.is_integer(kind) else text

    return {name: None if text is None else typed(name, text) for name, text in segment.where.items()}
