"""CUDA graphs for CPU tensors, to rehearse and test code that captures them.

As on a GPU, a capture changes no tensor and no generator, and refuses whatever would wait for the device or
copy from the host. A replay runs no Python of the caller's: it repeats the recorded operations on the
recorded memory, with fresh random numbers.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _refuse(operation: object) -> None:
    raise RuntimeError(f"operation not permitted when stream is capturing: {operation}")


def _needs_the_host(operation: Any, arguments: Any) -> bool:
    if operation.overloadpacket in (
        torch.ops.aten.index,
        torch.ops.aten.index_put_,
        torch.ops.aten.index_put,
    ):
        return any(index.dtype == torch.bool for index in _tensors(arguments[1]))
    if operation is torch.ops.aten.lift_fresh.default:  # made from Python's numbers
        return arguments[0].ndim > 0
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags))


class Graph(TorchDispatchMode):
    """Stands in for `torch.cuda.CUDAGraph`."""

    def __init__(self) -> None:
        super().__init__()
        self.replays = 0
        self._capture = ExitStack()
        self._operations: list[tuple[Any, Any, Any, list[Tensor]]] = []
        self._undo: list[tuple[Tensor, Tensor]] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would refuse to run during a capture

    def capture_begin(self, **_: object) -> None:
        self._capture.callback(torch.set_rng_state, torch.get_rng_state())
        for name in ("tolist", "numpy"):  # on the CPU, these never reach the dispatcher
            self._capture.enter_context(mock.patch.object(Tensor, name, lambda _, name=name: _refuse(name)))
        self._capture.enter_context(self)

    def capture_end(self) -> None:
        self._capture.close()
        while self._undo:
            tensor, before = self._undo.pop()
            tensor.data.copy_(before)

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if _needs_the_host(operation, arguments):
            _refuse(operation)
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*arguments, **options)

        inputs = _tensors((arguments, options))
        if operation._schema.is_mutable:
            self._undo += [(x.detach(), x.clone()) for x in inputs if 0 not in x.stride()]
        result = operation(*arguments, **options)
        held = {x.untyped_storage().data_ptr() for x in inputs}
        outputs = [x.detach() for x in _tensors(result)]
        for x in outputs:
            if x.is_floating_point() and x.untyped_storage().data_ptr() not in held:
                self._undo.append((x, x.new_full((), torch.nan)))
        arguments, options = tree_map_only(Tensor, Tensor.detach, (arguments, options))
        self._operations.append((operation, arguments, options, outputs))
        return result

    def replay(self) -> None:
        self.replays += 1
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for operation, arguments, options, outputs in self._operations:
                for output, fresh in zip(outputs, _tensors(operation(*arguments, **options)), strict=True):
                    output.copy_(fresh)


@contextmanager
def _capturing(graph: Graph) -> Iterator[None]:
    graph.capture_begin()
    try:
        yield
    finally:
        graph.capture_end()


class _Stream:
    def __init__(self, *_: object) -> None:
        pass

    def wait_stream(self, other: "_Stream") -> None:
        pass


@contextmanager
def graphs_on_the_cpu() -> Iterator[list[Graph]]:
    """Replaces the graphs and streams of `torch.cuda`. Yields the graphs that get made."""
    made: list[Graph] = []

    def new_graph() -> Graph:
        made.append(Graph())
        return made[-1]

    replacements: dict[str, Any] = {
        "CUDAGraph": new_graph,
        "graph": _capturing,
        "Stream": _Stream,
        "current_stream": _Stream,
        "stream": nullcontext,
    }
    with mock.patch.multiple(torch.cuda, **replacements):
        yield made
