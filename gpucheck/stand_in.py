"""CUDA graphs for CPU tensors, to rehearse and test code that captures them.

As on a GPU, a capture changes no tensor and no generator, and refuses whatever would wait for the device or
copy from the host. A replay runs no Python of the caller's: it repeats the recorded operations on the
recorded memory, with fresh random numbers. A refusal spoils the capture, whose end then fails too.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .stand_in_card import Card, CleanUp, Pool


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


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

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.replays = 0
        self._card, self._is_spoilt, self._holds_pool = card, False, False
        self._capture = ExitStack()
        self._operations: list[tuple[Any, Any, Any, list[Tensor]]] = []
        self._undo: list[tuple[Tensor, Tensor]] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would refuse to run during a capture

    def capture_begin(self, pool: Pool | None = None, **_: object) -> None:
        card = self._card
        if not card.current.number:
            raise RuntimeError("the default stream cannot be captured")
        self.stream, self._pool = card.current, pool or card.new_pool()
        self._workspace = card.freed_workspaces[self.stream]
        card.begin_recording(self._pool)
        self._holds_pool = card.clean_up >= CleanUp.RELEASES_ON_RESET
        self._capture.callback(torch.set_rng_state, torch.get_rng_state())
        for name in ("tolist", "numpy"):  # on the CPU, these never reach the dispatcher
            refusal = mock.patch.object(Tensor, name, lambda _, name=name: self._refuse(name))
            self._capture.enter_context(refusal)
        self._capture.enter_context(self)

    def capture_end(self) -> None:
        self._capture.close()
        while self._undo:
            tensor, before = self._undo.pop()
            tensor.data.copy_(before)
        if not self._is_spoilt or self._card.clean_up >= CleanUp.ENDS_RECORDING:
            self._card.end_recording(None, self._pool)
        if self._is_spoilt:
            raise RuntimeError("operation failed due to a previous error during capture")
        self._holds_pool = True

    def reset(self) -> None:
        if self._holds_pool:
            self._holds_pool = False
            self._card.freed_workspaces[self.stream] += 1
            self._card.release_pool(None, self._pool)

    def __del__(self) -> None:
        self.reset()

    def _refuse(self, operation: object) -> None:
        self._is_spoilt = True
        raise RuntimeError(f"operation not permitted when stream is capturing: {operation}")

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if _needs_the_host(operation, arguments):
            self._refuse(operation)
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
                self._card.pool_bytes[self._pool] += x.untyped_storage().nbytes()
        arguments, options = tree_map_only(Tensor, Tensor.detach, (arguments, options))
        self._operations.append((operation, arguments, options, outputs))
        return result

    def replay(self) -> None:
        if self._workspace != self._card.freed_workspaces[self.stream]:
            raise RuntimeError("an illegal memory access: the stream's cuBLAS workspace has been freed")
        self.replays += 1
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for operation, arguments, options, outputs in self._operations:
                for output, fresh in zip(outputs, _tensors(operation(*arguments, **options)), strict=True):
                    output.copy_(fresh)


@contextmanager
def graphs_on_the_cpu(clean_up: CleanUp = CleanUp.NOTHING) -> Iterator[list[Graph]]:
    """Replaces the graphs, streams and memory pools of `torch.cuda`. Yields the graphs that get made."""
    card, made = Card(clean_up), list[Graph]()

    def new_graph() -> Graph:
        made.append(Graph(card))
        return made[-1]

    @contextmanager
    def capturing(graph: Graph) -> Iterator[None]:
        with card.working_on(card.new_stream()):
            graph.capture_begin()
            try:
                yield
            finally:
                graph.capture_end()

    public: dict[str, Any] = {
        "CUDAGraph": new_graph,
        "graph": capturing,
        "graph_pool_handle": card.new_pool,
        "Stream": card.new_stream,
        "current_stream": lambda device=None: card.current,
        "stream": card.working_on,
        "empty_cache": card.empty_cache,
        "memory_reserved": card.memory_reserved,
    }
    private: dict[str, Any] = {
        "_cuda_endAllocateToPool": card.end_recording,
        "_cuda_releasePool": card.release_pool,
    }
    with mock.patch.multiple(torch.cuda, **public), mock.patch.multiple(torch._C, create=True, **private):
        yield made
