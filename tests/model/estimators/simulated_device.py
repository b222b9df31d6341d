"""A stand-in for a GPU. Its tensors live on the host, but are held to a device's rules.

A tensor is on the device if its storage is marked. Mixing such tensors with others raises, and so does
`.numpy()`. Whatever would make the host wait for the device is counted.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 7)  # a type that every build of torch knows, with an index that no tensor has
HOST = torch.device("cpu")
WITH_INPUTS = object()

aten = torch.ops.aten
_WAITING = {
    aten._local_scalar_dense,
    aten.nonzero,
    aten.masked_select,
    aten.equal,
    aten._unique2,
    aten.bincount,
}
_INDEXING = {aten.index, aten.index_put_, aten._index_put_impl_, aten.index_put}


def is_on_device(tensor):
    return not tensor.is_meta and getattr(tensor.untyped_storage(), "on_device", False)


def _placed(tensor, on_device):
    if not tensor.is_meta:
        tensor.untyped_storage().on_device = on_device
    return tensor


def _tensors(*trees):
    return [each for each in tree_leaves(trees) if isinstance(each, torch.Tensor)]


class Simulation:
    def __init__(self):
        self.waits = []  # the name of each call that waited
        self.fetched = []  # the size of each tensor that was copied to the host
        self.products = []  # where each matrix product ran
        self.target = None  # where new tensors go, if not where their inputs are

    @contextmanager
    def creating_on(self, target):
        previous, self.target = self.target, target
        try:
            yield
        finally:
            self.target = previous


class _Calls(TorchFunctionMode):
    """The calls that name a device."""

    def __init__(self, simulation):
        super().__init__()
        self.simulation = simulation

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        here = bool(args) and isinstance(args[0], torch.Tensor) and is_on_device(args[0])
        if here and function == torch.Tensor.device.__get__:
            return DEVICE
        if here and name in ("numpy", "__array__"):
            raise TypeError("can't convert a device's tensor to numpy. Use Tensor.cpu() first")
        if here and name in ("tolist", "new_tensor"):
            self.simulation.waits.append(name)
            result = function(*args, **kwargs)
            return result if name == "tolist" else _placed(result, True)
        named = [each for each in (*args, kwargs.get("device")) if isinstance(each, torch.device)]
        target = HOST if name == "cpu" or kwargs.get("device") == "cpu" else next(iter(named), None)
        if target is None or target.type != "cpu" or name == "_parse_to":
            # This mode is off within the call, and so in a backward pass: code there sees no device to name.
            with self.simulation.creating_on(WITH_INPUTS if any(map(is_on_device, _tensors(args))) else None):
                return function(*args, **kwargs)
        if name in ("to", "cpu", "as_tensor", "tensor"):
            result = function(*args, **kwargs)
            if here == (target == DEVICE):
                return result
            self.simulation.waits.append(f"copy by {name}")
            if here:
                self.simulation.fetched.append(result.numel())
            with self.simulation.creating_on(target):
                return result.clone()
        with self.simulation.creating_on(target):
            return function(*args, **kwargs)


class _Operations(TorchDispatchMode):
    def __init__(self, simulation):
        super().__init__()
        self.simulation = simulation

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        inputs, kind, target = _tensors(args, kwargs), operation.overloadpacket, self.simulation.target
        here = any(map(is_on_device, inputs))
        strangers = [
            each for each in inputs if here and each.ndim and each.numel() and not is_on_device(each)
        ]
        if strangers and not (kind is aten.copy_ or (kind in _INDEXING and is_on_device(args[0]))):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
        masks = kind in _INDEXING and any(each.dtype == torch.bool for each in _tensors(args[1]))
        if here and (strangers or masks or kind in _WAITING):
            self.simulation.waits.append(str(operation))
        if kind in (aten.mm, aten.addmm, aten.bmm, aten.linear, aten.matmul):
            self.simulation.products.append(DEVICE if here else HOST)
        result = operation(*args, **(kwargs or {}))
        on_device = (
            here or (target == WITH_INPUTS and not inputs)
            if target in (None, WITH_INPUTS)
            else target == DEVICE
        )
        old = {each.untyped_storage()._cdata for each in inputs}
        for tensor in _tensors(result):
            if tensor.untyped_storage()._cdata not in old:
                _placed(tensor, on_device)
        return result


@contextmanager
def simulated_device():
    """Within this, the estimators take DEVICE for "cuda"."""
    simulation = Simulation()

    def resolve(name):
        return DEVICE if name == "cuda" else HOST

    def regroup(*arguments, group=Optimizer._group_tensors_by_device_and_dtype):
        """Adam asks C++ where its tensors are."""
        return {(each[0][0][0].device, dtype): each for (_, dtype), each in group(*arguments).items()}

    with (
        mock.patch.object(Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(regroup)),
        mock.patch("gcfagg._estimators.base.resolve_device", resolve),
        mock.patch("gcfagg._estimators.storing.resolve_device", resolve),
        _Calls(simulation),
        _Operations(simulation),
    ):
        yield simulation
