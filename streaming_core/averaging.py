"""The robust mean of one round of model updates, in the form that frameworks hold them."""

import math
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.intake.rows import as_floats
from streaming_core.selection.few_rows import weigh
from streaming_core.selection.gram import gram_of_slices, majority, slice_width
from streaming_core.settings import check_epsilon

T = TypeVar("T")
Index = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Average:
    """One round's aggregate."""

    average: Any  # in the updates' own structure and types
    weights: Floats  # (n,): each client's, from 0 for left out to 1 for counted in full


@dataclass(frozen=True, eq=False)
class _Layer:
    """One client's layer."""

    given: Any
    cells: Any  # a NumPy array, or a tensor that NumPy could only hold as a copy
    precision: np.dtype[Any]  # the floats to compute in, or the layer's own integer type

    @property
    def integral(self) -> bool:
        return self.precision.kind != "f"


def commonest(values: Iterable[T]) -> T:
    return Counter(values).most_common(1)[0][0]


def _read_layer(given: Any) -> _Layer:
    if not hasattr(given, "detach"):
        cells: Any = as_floats(given) if np.ma.is_masked(given) else np.asarray(given)
        if cells.dtype == object:
            raise ValueError("a layer must be an array of real numbers")
        integral = cells.dtype.kind in "biu"
    else:
        cells = given.detach().to_dense()
        integral = not (cells.is_floating_point() or cells.is_complex())
        if integral or (cells.is_cpu and cells.element_size() >= 4):
            cells = cells.numpy(force=True)
    corner = cells[(*[slice(1)] * cells.ndim, ...)]
    return _Layer(given, cells, cells.dtype if integral else as_floats(corner).dtype)


def _read(update: Any) -> dict[Hashable, _Layer]:
    """A client's layers by name or position; a lone array is under None."""
    if isinstance(update, Mapping):
        return {name: _read_layer(layer) for name, layer in update.items()}
    if isinstance(update, list | tuple):
        return {place: _read_layer(layer) for place, layer in enumerate(update)}
    return {None: _read_layer(update)}


def _well_formed(updates: Sequence[Any]) -> dict[int, dict[Hashable, _Layer]]:
    """The layers of the clients that have the commonest layout, by the clients' positions."""
    clients, fault = {}, "they have no layers"
    for client, update in enumerate(updates):
        try:
            if layers := _read(update):
                clients[client] = layers
        except (ValueError, TypeError, RuntimeError) as error:
            fault = f"in update {client}, {error}"
    if not clients:
        raise ValueError(f"no update can be averaged: {fault}")
    layouts = {
        client: frozenset((name, tuple(x.cells.shape), x.integral) for name, x in layers.items())
        for client, layers in clients.items()
    }
    usual = commonest(layouts.values())
    return {client: layers for client, layers in clients.items() if layouts[client] == usual}


def _typical(layers: Sequence[_Layer]) -> _Layer:
    """A layer of the commonest type, so that no one client sets the result's."""
    kinds = [(type(x.given), getattr(x.given, "dtype", None)) for x in layers]
    return layers[kinds.index(commonest(kinds))]


def _indexes(shape: Sequence[int], width: int) -> Iterator[Index]:
    """Cut an array into views of at most `width` cells, whatever its strides."""
    inner = math.prod(shape[1:])
    if math.prod(shape) <= width:
        yield (...,)
    elif inner <= width:
        step = width // inner
        yield from ((slice(start, start + step),) for start in range(0, shape[0], step))
    else:
        yield from ((at, *rest) for at in range(shape[0]) for rest in _indexes(shape[1:], width))


def _slices(layers: Sequence[_Layer], like: _Layer) -> Iterator[tuple[Index, Any]]:
    """Each place in a layer, with the clients' cells there as an (n, k) array, soon overwritten."""
    if not (size := math.prod(like.cells.shape)):
        return
    width = min(slice_width(len(layers)), size)
    buffer = np.empty(len(layers) * width, like.precision)
    for index in _indexes(like.cells.shape, width):
        shape = (len(layers), *like.cells[index].shape)
        part = buffer[: math.prod(shape)].reshape(shape)
        for row, layer in enumerate(layers):
            cells = layer.cells[index]
            part[row] = cells if isinstance(cells, np.ndarray) else as_floats(cells)
        yield index, part.reshape(len(layers), -1)


def _combine(layers: Sequence[_Layer], like: _Layer, weights: Floats) -> Any:
    """The weighted mean of a layer, or for integers the median, as the kind of array `like` is."""
    kept = [layer for layer, weight in zip(layers, weights, strict=True) if weight]
    shares = weights[weights > 0] / weights.sum()
    result = np.empty(like.cells.shape, like.precision)
    for index, part in _slices(kept, like):
        cells = majority(part) if like.integral else shares.astype(part.dtype) @ part
        result[index] = cells.reshape(result[index].shape)
    if hasattr(like.given, "new_tensor"):
        return like.given.detach().to_dense().new_tensor(result)
    return result.astype(like.cells.dtype, copy=False)


def robust_average(updates: Iterable[Any], epsilon: float = 0.1) -> Average:
    """The mean of n clients' updates, of which a share `epsilon` may be hostile.

    An update is a list of layers, a mapping from names to layers, or one array; a layer is a NumPy
    array or a PyTorch tensor. Models and their changes from a common start get the same weights.
    A client whose layout is not the commonest, or that has a value that is not finite, gets
    weight 0. Integer layers are not judged, and take the median of the clients that are kept.

    For d parameters it takes O(n^2 d) time, and memory for the result and a slice of columns.

    >>> rng = np.random.default_rng(0)
    >>> updates = [{"w": rng.normal(1, 0.1, (20, 30)), "steps": np.array(5)} for _ in range(6)]
    >>> updates[0]["w"] *= -10
    >>> result = robust_average(updates, epsilon=0.2)
    >>> result.weights, float(result.average["w"].mean().round(2)), result.average["steps"]
    (array([0., 1., 1., 1., 1., 1.]), 1.0, array(5))
    """
    epsilon = check_epsilon(epsilon)
    if isinstance(updates, Mapping) or not (updates := list(updates)):
        raise ValueError("updates must be a list with an update from each client, and not empty")
    clients = _well_formed(updates)
    first = next(iter(clients))
    stacks = {name: [layers[name] for layers in clients.values()] for name in clients[first]}
    likes = {name: _typical(layers) for name, layers in stacks.items()}

    def judged() -> Iterator[Floats]:
        for name, like in likes.items():
            if not like.integral:
                yield from (part for _, part in _slices(stacks[name], like))

    found = weigh(gram_of_slices(judged, len(clients)), epsilon)
    if not found.any():
        raise ValueError("no update can be averaged: each has a value that is not finite")
    weights = np.zeros(len(updates))
    weights[list(clients)] = found
    model = int(weights.argmax())
    with np.errstate(under="ignore"):
        average = {name: _combine(stacks[name], likes[name], found) for name in clients[model]}
    return Average(_in_form_of(updates[model], average), weights)


def _in_form_of(update: Any, layers: dict[Hashable, Any]) -> Any:
    if isinstance(update, Mapping):
        return OrderedDict(layers) if isinstance(update, OrderedDict) else layers
    if isinstance(update, list | tuple):
        return (tuple if isinstance(update, tuple) else list)(layers.values())
    return layers[None]
