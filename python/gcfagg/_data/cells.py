"""AnnData and MuData as views. Their libraries are never imported here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from .errors import DataError, listing, option, shape_text
from .matrices import View, is_instance
from .spelling import folded

_PROTEINS = re.compile(r"(x_)?(prot(eins?)?|adts?|cite|antibod(y|ies))(_?(expression|counts?|raw))?")
_MOST_TYPES = 12
_SAMPLE_TAGS = "Multiplexing Capture"  # says which tube a cell came from, not what it is


@dataclass
class Modality:
    """A matrix of cells x features, with the names of both."""

    name: str
    matrix: View
    cells: list[str]
    features: list[str] | None


@dataclass
class Cells:
    """What one AnnData, MuData or file holds."""

    modalities: list[Modality] = field(default_factory=list)
    spare: list[str] = field(default_factory=list)  # matrices that are views only when named
    obs: dict[str, Any] = field(default_factory=dict)  # Series by cell name
    from_layer: list[str] = field(default_factory=list)  # the modalities that had the layer asked for
    layers: list[str] = field(default_factory=list)


def is_cells(value: object) -> bool:
    return is_instance(value, "anndata", "AnnData") or is_instance(value, "mudata", "MuData")


def holds_cells(value: object) -> bool:
    """An AnnData or MuData, or a list or dict with one in it."""
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else []
    return is_cells(value) or any(map(is_cells, items))


def has_column(value: Any, name: str | None) -> bool:
    """In the obs of an AnnData, of a MuData, or of one of its modalities."""
    return is_cells(value) and any(name in part.obs for part in (value, *getattr(value, "mod", {}).values()))


def unpack(data: Any, layer: Sequence[str] = (), wanted: Sequence[str] = (), owner: str = "X") -> Cells:
    """The modalities of anything shaped like an AnnData or a MuData. Only their matrices are touched.

    Args:
        layer: LAYER or MODALITY:LAYER, to be taken in place of X wherever it exists.
        wanted: Names of views, among which may be entries of obsm and layers.
        owner: What `layer` calls an AnnData.
    """
    found = Cells(obs=dict(data.obs.items()))
    if not hasattr(data, "mod"):
        _add(found, data, "", _layer_of(data, owner, layer), wanted, with_proteins=True)
        return found
    for name, part in data.mod.items():
        _add(found, part, name, _layer_of(part, name, layer), wanted, with_proteins=len(data.mod) == 1)
        for column, values in part.obs.items():
            found.obs[f"{name}:{column}"] = values
            add_column(found.obs, column, values)
    return found


def add_column(obs: dict[str, Any], name: str, values: Any) -> None:
    """An earlier column of the same name is completed, not replaced."""
    if name in obs and values.index.is_unique and obs[name].index.is_unique:
        values = obs[name].astype(object).combine_first(values.astype(object))
    obs[name] = values


def _layer_of(part: Any, name: str, layer: Sequence[str]) -> str | None:
    own = [text.removeprefix(f"{name}:") for text in layer if text.startswith(f"{name}:")]
    return next((text for text in (*own, *layer) if text in _layers(part)), None)


def _layers(part: Any) -> list[str]:
    names = [name for name in part.layers if name is not None]  # anndata 0.13 keeps X there, under None
    if part.raw is not None and "raw" not in names:
        names.append("raw")
    return names


def _add(
    found: Cells, part: Any, name: str, layer: str | None, wanted: Sequence[str], *, with_proteins: bool
) -> None:
    cells, prefix = list(map(str, part.obs.index)), f"{name}:" * bool(name)
    found.layers += [prefix + key for key in _layers(part)]
    found.from_layer += [prefix + layer] if layer else []
    matrix, var = _layer(part, layer)
    if matrix is not None:
        whole = modality(name or "X", matrix, cells, var.index)
        types = var.get("feature_types", ())  # not feature_type, which is a gene's biotype in CELLxGENE
        found.modalities += split_by_type(whole, [] if name else list(map(str, types)), wanted, found.spare)
    elif not any(is_named(key, wanted) for key in _layers(part)):
        raise DataError(
            f"{name or 'The AnnData'} has no X. Its layers are {listing(_layers(part)) or 'none'}: "
            f"choose one with {option('layer')}."
        )
    proteins = [key for key in part.obsm if with_proteins and _PROTEINS.fullmatch(key.casefold())]
    for key in (*part.obsm, *_layers(part)):
        if key not in proteins[:1] and not is_named(prefix + key, wanted):
            found.spare += [prefix + key] * (key != layer)
        elif key in part.obsm:
            values = part.obsm[key]
            names = getattr(values, "columns", part.uns.get("protein_names") if key in proteins else None)
            fits = names is not None and len(names) == values.shape[-1]
            found.modalities.append(modality(prefix + key, values, cells, names if fits else None))
        else:
            matrix, var = _layer(part, key)
            found.modalities.append(modality(prefix + key, matrix, cells, var.index))


def _layer(part: Any, layer: str | None) -> tuple[Any, Any]:
    """A matrix, and the table of its features."""
    if layer is None:
        return part.X, part.var
    return (part.layers[layer], part.var) if layer in part.layers else (part.raw.X, part.raw.var)


def is_named(name: str, wanted: Iterable[str]) -> bool:
    """As NAME or as FILE:NAME."""
    return any(folded(f":{text}").endswith(folded(f":{name}")) for text in wanted)


def modality(name: str, matrix: Any, cells: list[str], features: Iterable[Any] | None) -> Modality:
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix  # backed by a file
    matrix = sparse.csr_matrix(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    names = None if features is None else list(map(str, features))
    if matrix.ndim != 2 or matrix.shape[0] != len(cells) or (names and len(names) != matrix.shape[1]):
        raise ValueError(
            f"{name} is {shape_text(matrix.shape)}, which does not match its {len(cells)} cells and their "
            "features"
        )
    return Modality(name, matrix, cells, names and _unique(names))


def _unique(names: list[str]) -> list[str]:
    """Gene symbols repeat. The second TBCE becomes TBCE-1, as scanpy calls it."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique


def split_by_type(
    whole: Modality, types: list[str], wanted: Sequence[str], spare: list[str]
) -> list[Modality]:
    """Cell Ranger keeps genes, antibodies and peaks in one matrix."""
    spellings: dict[str, str] = {}
    types = [spellings.setdefault("".join(folded(name).split()), name) for name in types]
    if len(spellings) < 2:
        return [whole]
    if len(spellings) > _MOST_TYPES or "" in spellings or len(spellings) == len(types) > 2:
        raise DataError(
            "Each feature needs a type such as Gene Expression (in the third column of features.tsv, or in "
            f"var['feature_types']), but the types are {listing(map(repr, spellings.values()), 5)}."
        )
    parts, features = [], np.array(whole.features, object)
    for name in dict.fromkeys(types):
        if name == _SAMPLE_TAGS and not is_named(name, wanted):
            spare.append(name)
            continue
        columns = np.flatnonzero(np.array(types) == name)
        parts.append(Modality(name, whole.matrix[:, columns], whole.cells, features[columns].tolist()))
    return parts


def check_layer(sources: Sequence[Cells], layer: Sequence[str]) -> None:
    taken = [name for source in sources for name in source.from_layer]
    for text in layer:
        if not any(is_named(text, [name]) or is_named(name, [text]) for name in taken):
            held = listing(name for source in sources for name in source.layers)
            raise DataError(f"{option('layer')} names '{text}', but the data's layers are {held or 'none'}.")


def check_are_not_donors(modalities: Sequence[Modality]) -> None:
    """Two runs share some barcodes by chance, and joining on those would pair unrelated cells."""
    for i, one in enumerate(modalities):
        for other in modalities[:i]:
            if _overlap(one.features, other.features) > 0.5 > _overlap(one.cells, other.cells):
                raise DataError(
                    f"{other.name} and {one.name} have the same features but different cells, so they are "
                    "two samples, not two views. Concatenate them first (anndata.concat, with label= and "
                    f"index_unique=), and name the sample's column in {option('batch')}."
                )


def _overlap(one: list[str] | None, other: list[str] | None) -> float:
    if not one or not other or one[0] == other[0] == "0":  # anndata's stand-in for names
        return 0.5
    return len(set(one) & set(other)) / min(len(one), len(other))


def from_memory(value: Any, layer: Sequence[str], wanted: Sequence[str]) -> Cells:
    """From an AnnData or MuData, or a list or dict of those and of DataFrames."""
    if is_cells(value):
        found = unpack(value, layer, wanted)
    else:
        found = Cells()
        named = (
            value.items() if isinstance(value, Mapping) else ((f"view{v}", x) for v, x in enumerate(value))
        )
        for name, item in named:
            _add_item(found, str(name), item)
    check_layer([found], layer)
    if wanted:
        by_name = {modality.name: modality for modality in found.modalities}
        if unknown := [name for name in wanted if name not in by_name]:
            held = listing([*by_name, *found.spare])
            raise DataError(f"views= names '{unknown[0]}', but the data holds only {held}.")
        found.modalities = [by_name[name] for name in wanted]
    check_are_not_donors(found.modalities)
    return found


def _add_item(found: Cells, name: str, item: Any) -> None:
    if is_instance(item, "pandas", "DataFrame"):
        found.modalities.append(modality(name, item, list(map(str, item.index)), item.columns))
        return
    if not is_cells(item):
        raise DataError(
            f"View '{name}' has no cell names to join it to an AnnData by. Make it an AnnData or a DataFrame."
        )
    part = unpack(item)
    found.modalities += qualified(part.modalities, name)
    for column, values in part.obs.items():
        add_column(found.obs, column, values)


def qualified(modalities: list[Modality], owner: str) -> list[Modality]:
    """Named for what holds them, among several such."""
    return [replace(m, name=owner if len(modalities) == 1 else f"{owner}:{m.name}") for m in modalities]


def obs_column(obs: Mapping[str, Any], name: str, option_name: str) -> Any:
    if name not in obs:
        held = listing(obs, 30) or "none"
        raise DataError(f"{option(option_name)} names '{name}', but the columns of obs are {held}.")
    return obs[name]
