"""Between an estimator's state and the layout in `schema`."""

from dataclasses import replace

import msgspec
import numpy as np

from streaming_core.filtering import rounds, scan
from streaming_core.filtering.filters import Clusters
from streaming_core.filtering.model import Model
from streaming_core.filtering.probe import Moments, Probe
from streaming_core.filtering.scales import Gate
from streaming_core.formats.schema import Arrays, Snapshot, checked, pack, require
from streaming_core.numerics.codes import LAYERS
from streaming_core.numerics.compiling import computing
from streaming_core.numerics.covariance import Covariance
from streaming_core.numerics.units import Units
from streaming_core.record.coded import Coded
from streaming_core.record.history import Credit, History, Record, Round, entered, within_caps
from streaming_core.record.ledger import Ledger
from streaming_core.record.sample import Sample, empty_sample, joined
from streaming_core.record.state import FLAGS_KEPT, State, new_state, pending_rows
from streaming_core.record.window import Window, empty_window
from streaming_core.settings import check_settings

_LEDGER = "weights", "means", "spreads", "present", "bulk", "spans"
_SAMPLE = "sample", "keys", "owners", "places"
_ROOM = 4  # times this release's caps: a file past that was written by none


def write(state: State) -> bytes:
    given, history = state.settings, state.history
    arrays = _arrays(state, history) if history else {}
    snapshot = Snapshot(
        given.epsilon,
        None if given.scale is None else given.scale.tolist(),
        given.half_life,
        given.seed,
        list(given.missing),
        None if state.columns is None else list(state.columns),
        state.dim,
        state.count,
        state.skipped,
        state.flags,
        history.record.rounds if history else 0,
        history.round.rows if history and history.round else 0,
        {name: pack(array) for name, array in arrays.items()},
    )
    return msgspec.msgpack.encode(snapshot)


def _named(prefix: str, sample: Sample) -> Arrays:
    parts = sample.rows, sample.keys, sample.owners.astype("i8"), sample.places.astype("i8")
    return {prefix + name: part for name, part in zip(_SAMPLE, parts, strict=True)}


def _arrays(state: State, history: History) -> Arrays:
    record, model, done, dim = history.record, history.model, history.round, state.dim or 0
    arrays = {name: getattr(record.ledger, name) for name in _LEDGER} | _named("", record.sample)
    arrays["pending"] = pending_rows(state)
    arrays["recent"] = np.empty((0, dim)) if state.last is None else state.last
    arrays["silent"] = np.zeros(dim, "i8") if state.silent is None else state.silent
    arrays["codes"] = np.array(list(vars(record.coded).values()))
    if model is None:
        return arrays
    clusters, credit = model.clusters, history.credit
    level = done.sums.level if done else history.level
    arrays |= {
        "model.origin": model.units.origin,
        "model.origin_rows": float(model.origin_rows),
        "model.unit": model.units.unit,
        "model.common": model.units.common,
        "model.codes": model.codes,
        "model.low": float(model.gate.low),
        "model.high": model.gate.high,
        "model.basis": model.covariance.basis,
        "model.variance": model.covariance.variance,
        "model.rest": model.covariance.rest,
        "model.gaussian": model.gaussian,
        "model.centres": clusters.centres,
        "model.clusters": np.array(
            [clusters.ways, clusters.rows, clusters.shares, clusters.copies]
        ),
        "model.level": np.zeros(4 + dim) if level is None else level,
        "model.credit": np.array(
            [credit.reviews, credit.jumps, credit.due, credit.last, history.holding], float
        ),
    }
    if model.probe:
        arrays |= {
            "probe.basis": model.probe.basis,
            "probe.variance": model.probe.covariance.variance,
            "probe.evidence": model.probe.evidence,
            "probe.window": history.window.projections,
            "probe.owners": history.window.owners,
        }
    if done:
        sums = done.sums
        arrays |= _named("round.", joined([empty_sample(dim), *done.picks], state.plan.sample)) | {
            "round.scalars": sums.scalars,
            "round.vectors": sums.vectors[sums.scalars[:, scan.WEIGHT] > 0],
            "round.codes": model.codes,
            "round.coded": sums.coded,
        }
    if done and done.moments:
        arrays |= {f"moments.{name}": value for name, value in vars(done.moments).items()}
        arrays["moments.projections"] = np.concatenate(done.projections)
    return arrays


def read(body: memoryview) -> State:
    return state_of(msgspec.msgpack.decode(body, type=Snapshot))


@computing
def state_of(found: Snapshot) -> State:
    """ValueError names the first part whose structure no stream could have."""
    settings = check_settings(
        found.epsilon, found.scale, found.half_life, found.seed, found.missing
    )
    state = new_state(settings, found.columns)
    require(state.dim in (None, found.dim), "dim")
    state = replace(state, dim=found.dim, skipped=found.skipped, flags=found.flags[-FLAGS_KEPT:])
    if not found.count:
        return state
    require(found.dim, "dim")
    arrays, plan = checked(found.arrays, found.dim or 0), state.plan
    pending, recent, silent = arrays["pending"], arrays["recent"], arrays["silent"]
    require(
        len(pending) <= _ROOM * plan.vectors and np.isfinite(pending).any(axis=1).all(), "pending"
    )
    record = _record(arrays, found.count - len(pending) - found.round_rows, found.rounds, state)
    require(len(recent) or not record.rows + found.round_rows, "recent")
    done = _round(arrays, found.round_rows)
    history = _resumed(arrays, record, done, state)
    if history is None:
        record = entered(record, done, arrays["round.codes"], settings, plan) if done else record
        history = rounds.first(record, plan)
    return replace(
        state,
        count=found.count,
        silent=silent if silent.any() else None,
        pending=(pending,) if len(pending) else (),
        last=recent[-plan.recent :] if len(recent) else None,
        history=within_caps(history, plan),
    )


def _record(arrays: Arrays, rows: int, closed: int, state: State) -> Record:
    ledger, sample = Ledger(*map(arrays.get, _LEDGER)), Sample(*map(arrays.get, _SAMPLE))  # type: ignore[arg-type]
    coded = Coded(*arrays["codes"])
    require(rows >= len(sample) and (rows > 0) == (len(ledger) > 0) == (len(sample) > 0), "count")
    require(len(ledger) <= _ROOM * state.plan.ledger and ledger.weight <= 1.001 * rows, "weights")
    require(ledger.present.shape[1] in (1, state.dim), "present")
    require((ledger.present <= 1.001 * ledger.weights[:, None]).all(), "present")
    require((np.isfinite(ledger.means) | (ledger.present == 0)).all(), "means")
    require(
        len(sample) <= _ROOM * state.plan.vectors and (sample.owners < len(ledger)).all(), "owners"
    )
    require(len(coded.values) <= LAYERS and (coded.weights >= 0).all(), "codes")
    require(
        np.isfinite([coded.values, coded.weights, coded.first, coded.last])[
            :, coded.weights > 0
        ].all(),
        "codes",
    )
    return Record(rows, closed, ledger, coded, sample)


def _round(arrays: Arrays, rows: int) -> Round | None:
    require(("round.scalars" in arrays) == (rows > 0), "round")
    if not rows:
        return None
    scalars, picks = arrays["round.scalars"], Sample(*(arrays[f"round.{name}"] for name in _SAMPLE))
    used, dim = scalars[:, scan.WEIGHT] > 0, picks.rows.shape[1]
    require(0 < used.sum() == len(arrays["round.vectors"]) and len(used) <= 1024, "round.scalars")
    require(
        scalars[used][:, scan.GAIN].all() and np.isin(picks.owners, used.nonzero()).all(), "round"
    )
    anchors, present = (arrays["round.vectors"][:, at] for at in (scan.ANCHOR, scan.PRESENT))
    most = 1.001 * scalars[used][:, [scan.WEIGHT]]
    require(np.isfinite(anchors).all() and (np.abs(present) <= most).all(), "round.vectors")
    require(len(arrays["round.codes"]) <= LAYERS, "round.codes")
    vectors = np.empty((len(used), 4, dim))
    vectors[used] = arrays["round.vectors"]
    return Round(
        rows, scan.Sums(scalars, vectors, arrays["round.coded"], np.zeros(4 + dim)), (picks,)
    )


def _resumed(arrays: Arrays, record: Record, done: Round | None, state: State) -> History | None:
    """None if the file has no model that this release can run on with."""
    if "model.origin" not in arrays:
        return None
    parts = {name.removeprefix("model."): array for name, array in arrays.items()}
    (ways, sizes, shares, copies), level = parts["clusters"], parts["level"]
    clusters = Clusters(parts["centres"], ways, sizes, shares, copies > 0)
    groups = scan.FIRST_CLUSTER + len(clusters)
    if len(level) != 4 + (state.dim or 0) or (done and len(done.sums.scalars) != groups):
        return None
    require(len(clusters) <= _ROOM * state.plan.clusters and clusters.rows.all(), "model.clusters")
    probe, window = None, empty_window(0)
    if "probe.basis" in arrays:
        covariance = Covariance(arrays["probe.basis"], arrays["probe.variance"], 1.0)
        probe = Probe(covariance, float(arrays["probe.evidence"]))
        window = Window(arrays["probe.window"], arrays["probe.owners"])
        require(0 < len(probe.basis) <= probe.basis.shape[1], "probe.basis")
        require((window.owners < len(record.ledger)).all(), "probe.owners")
    model = Model(
        Units(parts["origin"], parts["unit"], float(parts["common"])),
        float(parts["origin_rows"]),
        arrays["model.codes"],
        Gate(float(parts["low"]), float(parts["high"])),
        Covariance(parts["basis"], parts["variance"], float(parts["rest"])),
        clusters,
        probe,
        bool(parts["gaussian"]),
    )
    if done:
        done = replace(done, sums=done.sums._replace(level=level))
    if done and probe and "moments.rows" in arrays:
        rows, total, product = (arrays[f"moments.{name}"] for name in ("rows", "total", "product"))
        projections = arrays["moments.projections"]
        require(len(projections) and done.sums.scalars[scan.BULK, scan.WEIGHT], "moments")
        done = replace(
            done, moments=Moments(float(rows), total, product), projections=(projections,)
        )
    reviews, jumps, due, last, holding = parts["credit"].tolist()
    holding = 0 if done else int(min(max(holding, 0), state.plan.held))
    return History(
        record, model, window, done, level, Credit(reviews, jumps, int(due), int(last)), holding
    )
