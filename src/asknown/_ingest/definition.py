"""What a dataset is once it has taken these batches: its spec, and its columns' types."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from asknown._ingest.conversion import as_value
from asknown._ingest.faults import Faults
from asknown._ingest.inference import infer_frequency
from asknown._ingest.options import IngestOptions
from asknown._ingest.received import Received, no_periods
from asknown._model.manifest import Manifest
from asknown._model.spec import Spec, column_names
from asknown._storage.columns import ArrowColumn
from asknown._time.duration import DAY, HOUR, duration
from asknown._time.frequency import CALENDAR, WEEKLY, frequency_name
from asknown._time.times import Times
from asknown.errors import InputError

_WIDENING = {"since": "move back", "reported_within": "grow"}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH = 30 * DAY + 10 * HOUR  # on average


def create(name: str, batches: Sequence[Received], options: IngestOptions) -> Manifest:
    """Defines a new dataset from its first batches. It has no rows and no value columns yet."""
    if not any(len(batch) or batch.once or batch.releases for batch in batches):
        raise InputError(f"The source has no rows, so there is nothing to create {name!r} from.")
    given = {**batches[0].batch.defaults, **options.spec}
    if "dated_by" in options.spec and "release_time" not in options.spec and given["dated_by"] != "day":
        given.pop("release_time", None)
    zone = Spec.checked(
        {"frequency": "D", "dated_by": "day", "timezone": given.get("timezone")}, name
    ).timezone
    inferred = _infer_periods(batches, given, zone)
    if inferred.get("inferred_from") == "last_day" and inferred["frequency"] in WEEKLY:
        _require_week_ends(inferred["frequency"], batches)
    if options.delay is not None:
        inferred["dated_by"] = inferred["observed_by"] or "day"
    else:
        releases = [
            time for batch in batches for time in (batch.released, *batch.releases) if time is not None
        ]
        inferred["dated_by"] = _dating(releases)
    return Manifest(
        name=name,
        id=uuid.uuid4().hex,
        version=0,
        committed_at=datetime.now(UTC),
        operation="ingest",
        spec=Spec.checked(inferred | given, name),
        key_types={},
        columns={},
        sole_column=None,
        default_snapshot=options.snapshot or None,
    )


def reopen(manifest: Manifest, batches: Sequence[Received]) -> Manifest:
    """Lets a dataset that has had only empty releases take its types from its first rows."""
    if not (observed := [batch.observed for batch in batches if batch.observed]):
        return manifest
    spec = manifest.spec
    if not spec.is_calendar:
        spec = spec.model_copy(update={"observed_by": _dating(observed)})
    return manifest.model_copy(update={"spec": spec, "key_types": {}})


def amend(manifest: Manifest, given: Mapping[str, Any]) -> Manifest:
    """Holds a later ingest to the spec. Only an event log's `since` and `reported_within` may widen."""
    spec, faults = manifest.spec, Faults()
    for field, value in given.items():
        kept = getattr(spec, field)
        try:
            asked = Spec.checked(spec.model_dump() | {field: value}, manifest.name)
        except InputError:
            asked = None
        if asked == spec or (field in ("keys", "event_id") and _same_names(value, kept)):
            continue
        if asked is None or field not in _WIDENING or _is_narrower(asked, spec):
            way = f" It can only {_WIDENING[field]}." if asked and field in _WIDENING else ""
            faults.append(
                f"{manifest.name!r} {'has' if way else 'was created with'} {field}={kept!r}, which cannot change "
                f"to {value!r}.{way} Leave {field}= out, or use another dataset name."
            )
        elif _is_narrower(spec, asked):
            spec = asked
    faults.refuse()
    return manifest.model_copy(update={"spec": spec})


def _is_narrower(one: Spec, other: Spec) -> bool:
    """Whether one event log begins later than the other, or gives events less time to arrive."""
    own, others = (duration(spec.reported_within or "") for spec in (one, other))
    return (
        one.begins > other.begins or own.months * _MONTH + own.micros < others.months * _MONTH + others.micros
    )


def _same_names(one: Any, other: Any) -> bool:
    return sorted(column_names(one)) == sorted(column_names(other))


def widen(manifest: Manifest, batch: Received) -> tuple[Manifest, dict[str, ArrowColumn]]:
    """Gives the definition with the batch's new columns and wider types, and the batch's keys and values."""
    key_types: dict[str, str] = dict(manifest.key_types)
    types: dict[str, str] = dict(manifest.columns)
    untyped = dict.fromkeys(manifest.untyped)
    keys = [name for name in manifest.spec.cell if name != "observed_at"]
    spelled = {name.lower(): name for name in (*types, *keys, "observed_at", "released_at")}
    columns: dict[str, ArrowColumn] = {}
    origin = batch.batch.origin

    def take_key(name: str) -> None:
        if len(batch) or name in batch.names:
            columns[name] = batch.key(name)
        kind = "integer" if name in columns and columns[name].type == pa.int64() else "text"
        if key_types.setdefault(name, kind) != kind and len(batch):
            raise InputError(
                f"{origin}: key {name!r} is {kind}, but in {manifest.name!r} it is "
                f"{key_types[name]}, and the two would never match. Convert the column."
            )

    def take_value(name: str) -> None:
        if spelled.get(name.lower(), name) != name:
            raise InputError(
                f"{origin}: column {name!r} differs only by case from {spelled[name.lower()]!r}. "
                f"Pass rename={{{name!r}: {spelled[name.lower()]!r}}}."
            )
        columns[name], given = as_value(batch.table[name], name, batch.batch, manifest.spec.timezone)
        if columns[name].null_count == len(batch):
            if name not in types:
                types[name], untyped[name] = given or "float", None
        elif name not in types or name in untyped:
            types[name] = given or "float"
            untyped.pop(name, None)
        elif {given, types[name]} == {"integer", "float"}:
            types[name] = "float"
        elif given != types[name]:
            raise InputError(
                f"{origin}: column {name!r} is {given} (such as {columns[name].drop_null()[0]}), "
                f"but in {manifest.name!r} it is {types[name]}. Only integers may widen to floats; convert it."
            )

    faults = Faults()
    for name in dict.fromkeys([*keys, *batch.names]):
        with faults.noting():
            (take_key if name in keys else take_value)(name)
    faults.refuse()
    widened = {"key_types": key_types, "columns": types, "untyped": tuple(untyped)}
    return manifest.model_copy(update=widened), columns


def _infer_periods(batches: Sequence[Received], given: Mapping[str, Any], zone: str | None) -> dict[str, Any]:
    frequency = given.get("frequency") and frequency_name(given["frequency"])
    if all(batch.observed is None for batch in batches):
        if frequency != "records":
            raise InputError(no_periods(batches[0].batch))
        return {"observed_by": None}
    observed = [batch.observed for batch in batches if batch.observed]
    inferred: dict[str, Any] = {}
    if frequency is None:
        frequency, inferred["inferred_from"] = infer_frequency(observed, zone)
    by_calendar = "instant" if frequency == "h" else "day"
    return inferred | {
        "frequency": frequency,
        "observed_by": by_calendar if frequency in CALENDAR else _dating(observed),
    }


def _require_week_ends(frequency: str, batches: Sequence[Received]) -> None:
    """Dates a week apart may be first days, and a release that is counted from those is six days early.

    No usual week starts on a Friday or a Saturday, and a Monday is nearly always a start.
    """
    if frequency in ("W-FRI", "W-SAT"):
        return
    rows = [(batch.observed, batch.released) for batch in batches if batch.observed]
    if frequency == "W-MON" or all(
        released is None or (released.days <= observed.days).all() for observed, released in rows
    ):
        day = WEEKLY.index(frequency)
        raise InputError(
            f"The periods ({rows[0][0].midnights_as_dates().text()}, ...) are {_DAYS[day]}s, which may begin their "
            f"weeks or end them. If they begin them, as SQL's date_trunc gives them, pass "
            f"frequency={WEEKLY[day - 1]!r}, which names the week's last day. If they end them, pass "
            f"frequency={frequency!r}."
        )


def _dating(columns: Sequence[Times]) -> str:
    return "day" if all(times.midnights_as_dates().kind == "date" for times in columns) else "instant"
