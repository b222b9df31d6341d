"""AnnData and MuData as views. Their libraries are never imported here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from .alignment import Source
from .errors import DataError, listing, option, shape_text
from .matrices import is_instance
from .spelling import folded
from .spool import from_storage, selected_columns

_PROTEINS = re.compile(r"(x_)?(prot(eins?)?|adts?|cite|antibod(y|ies))(_?(expression|counts?|raw))?")
_MOST_TYPES = 12


@dataclass(frozen=True)
class Request:
    """The parts of single-cell data to read. The rest is never decoded, so it cannot cause an error."""

    views: Sequence[str] = ()  # modalities, and entries of obsm and layers
    layer: Sequence[str] = ()  # LAYER or MODALITY:LAYER, in place of X wherever it exists
    columns: Sequence[str] = ()  # the columns of obs that are needed
    owner: str = "X"  # the MODALITY by which `layer` refers to a plain AnnData
    is_whole: bool = False  # whether `views` names the file itself

    def wants(self, name: str) -> bool:
        return self.is_whole or not self.views or is_named(name, self.views)

    def mentions(self, modality: str) -> bool:
        """Whether the modality is requested, either whole or in part, as in MODALITY:X_pca."""
        return self.wants(modality) or is_named(modality, (name.rpartition(":")[0] for name in self.views))


USUAL = Request()


@dataclass
class Cells:
    """What one AnnData, MuData or file holds."""

    sources: list[Source] = field(default_factory=list)  # a modality that was not requested has only a name
    spare: list[str] = field(default_factory=list)  # matrices that are views only when named
    obs: dict[str, Any] = field(default_factory=dict)  # Series by cell name
    from_layer: list[str] = field(default_factory=list)  # the layers that were read in place of X
    layers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_cells(value: object) -> bool:
    return is_instance(value, "anndata", "AnnData") or is_instance(value, "mudata", "MuData")


def has_column(value: Any, name: str | None) -> bool:
    """Whether the column is in the obs of an AnnData, of a MuData, or of one of a MuData's modalities."""
    return is_cells(value) and any(name in part.obs for part in (value, *getattr(value, "mod", {}).values()))


def is_named(name: str, wanted: Iterable[str]) -> bool:
    """Whether `wanted` lists the name, as NAME or FILE:NAME, in any letter case."""
    return any(folded(f":{text}").endswith(folded(f":{name}")) for text in wanted)


def unpack(data: Any, request: Request) -> Cells:
    """The modalities of anything shaped like an AnnData or a MuData."""
    found = Cells(obs=dict(data.obs.items()))
    if not hasattr(data, "mod"):
        _add(found, data, "", request, with_proteins=True)
        return found
    wanted = list(filter(request.mentions, data.mod))
    others = [name for name in data.mod if name not in wanted]
    for name in wanted:
        _add(found, data.mod[name], name, request, with_proteins=len(data.mod) == 1)
    found.sources += map(Source, others)
    for name in wanted + others:
        if name in wanted or not set(request.columns) <= set(found.obs):
            obs = data.mod[name].obs
            add_columns(found.obs, obs)
            add_columns(found.obs, obs.add_prefix(f"{name}:"))
    return found


def add_columns(obs: dict[str, Any], columns: Mapping[str, Any]) -> None:
    """Add columns to `obs`. An existing column keeps its values, and only its gaps are filled.

    If either index has duplicates, the new column replaces the existing one.
    """
    for name, values in columns.items():
        if name in obs and values.index.is_unique and obs[name].index.is_unique:
            obs[name] = obs[name].astype(object).combine_first(values.astype(object))
        else:
            obs[name] = values


def _add(found: Cells, part: Any, name: str, request: Request, *, with_proteins: bool) -> None:
    """Add one AnnData's views to `found`. `name` is its modality's name in a MuData, and otherwise empty."""
    prefix = f"{name}:" if name else ""
    layers = [key for key in part.layers if key is not None]  # anndata 0.13 keeps X there, under None
    if part.raw is not None and "raw" not in layers:
        layers.append("raw")
    own = [text.removeprefix(f"{name or request.owner}:") for text in request.layer if ":" in text]
    layer = next((text for text in (*own, *request.layer) if text in layers), None)
    found.layers += [prefix + key for key in layers]
    if layer:
        found.from_layer.append(prefix + layer)

    # Not feature_type, which is a gene's biotype in CELLxGENE.
    types = [] if name else list(map(str, _holder(part, layer).var.get("feature_types", ())))
    if not any(map(request.wants, {name or "X", *types})):
        found.sources.append(Source(name or "X"))
    elif (whole := _read(part, name or "X", layer)) is not None:
        found.sources += split_by_type(whole, types)
    elif layers and not any(is_named(key, request.views) for key in layers):
        raise DataError(
            f"{name or 'The AnnData'} has no X. Its layers are {listing(layers)}: choose one with "
            f"{option('layer')}, or leave it out of {option('views')}."
        )
    else:  # such as scirpy's receptors
        found.notes.append(f"Not used, as it has no X: {name or 'the AnnData'}.")

    proteins = [key for key in part.obsm if with_proteins and _PROTEINS.fullmatch(key.casefold())][:1]
    for key in (*part.obsm, *layers):
        if is_named(prefix + key, request.views) or (key in proteins and request.wants(prefix + key)):
            found.sources.append(_entry(part, prefix, key, are_proteins=key in proteins))
        elif key in proteins:
            found.sources.append(Source(prefix + key))
        elif key != layer:
            found.spare.append(prefix + key)


def _holder(part: Any, layer: str | None) -> Any:
    """The object whose `var` describes the layer's features: the AnnData itself, or its `raw`."""
    return part if layer is None or layer in part.layers else part.raw


def _read(part: Any, name: str, layer: str | None) -> Source | None:
    holder = _holder(part, layer)
    matrix = part.layers[layer] if layer and holder is part else holder.X
    if matrix is None or not len(holder.var):
        return None
    return modality(name, matrix, part.obs.index, holder.var.index)


def _entry(part: Any, prefix: str, key: str, *, are_proteins: bool) -> Source:
    """An entry of obsm, or a layer, as a view."""
    if key not in part.obsm:
        return _read(part, prefix + key, key) or Source(prefix + key)
    values = part.obsm[key]
    names = getattr(values, "columns", part.uns.get("protein_names") if are_proteins else None)
    fits = names is not None and len(names) == values.shape[-1]
    return modality(prefix + key, values, part.obs.index, names if fits else None)


def modality(name: str, matrix: Any, cells: Iterable[Any], features: Iterable[Any] | None) -> Source:
    if is_instance(matrix, "anndata.abc", "CSRDataset", "CSCDataset"):  # backed by a file
        matrix = from_storage(matrix.group, matrix.format, matrix.shape)
    elif is_instance(matrix, "h5py", "Dataset") or is_instance(matrix, "zarr", "Array"):
        matrix = from_storage(matrix)
    matrix = sparse.csr_matrix(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    ids, names = list(map(str, cells)), None if features is None else _unique(map(str, features))
    if matrix.ndim != 2 or matrix.shape[0] != len(ids) or (names and len(names) != matrix.shape[1]):
        raise ValueError(
            f"{name} is {shape_text(matrix.shape)}, which does not match its {len(ids)} cells and their "
            "features"
        )
    return Source(name, matrix, ids, names, "modality")


def _unique(names: Iterable[str]) -> list[str]:
    """Gene symbols repeat. The second TBCE becomes TBCE-1, as scanpy calls it."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique


def split_by_type(whole: Source, types: list[str]) -> list[Source]:
    """Split a matrix by feature type, since Cell Ranger stores genes, antibodies and peaks together."""
    spellings: dict[str, str] = {}
    types = [spellings.setdefault("".join(folded(name).split()), name) for name in types]
    if len(spellings) < 2:
        return [whole]
    if len(spellings) > _MOST_TYPES or "" in spellings or len(spellings) == len(types) > 2:
        raise DataError(
            "Each feature needs a type such as Gene Expression (in the third column of features.tsv, or in "
            f"var['feature_types']), but the types are {listing(map(repr, spellings.values()), 5)}."
        )
    parts, features = [], np.array(whole.columns, object)
    for name in spellings.values():
        columns = np.flatnonzero(np.array(types) == name)
        parts.append(
            replace(
                whole,
                name=name,
                value=selected_columns(whole.value, columns),
                columns=features[columns].tolist(),
            )
        )
    return parts


def check_layer(sources: Sequence[Cells], layer: Sequence[str]) -> None:
    taken = [name for source in sources for name in source.from_layer]
    for text in layer:
        if not any(is_named(text, [name]) or is_named(name, [text]) for name in taken):
            held = listing(name for source in sources for name in source.layers)
            raise DataError(f"{option('layer')} names '{text}', but the data's layers are {held or 'none'}.")


def check_not_separate_samples(modalities: Sequence[Source]) -> None:
    """Refuse two modalities with mostly the same features but different cells: they are separate samples."""
    named = [m for m in modalities if m.columns and m.columns[0] != "0"]  # "0" starts anndata's default names
    for one, other in combinations(named, 2):
        if _overlap(one.columns, other.columns) > 0.5 > _overlap(one.ids, other.ids):
            raise DataError(
                f"{one.name} and {other.name} have the same features but different cells, so they are "
                "two samples, not two views. Concatenate them first (anndata.concat, with label= and "
                f"index_unique=), and name the sample's column in {option('batch')}."
            )


def _overlap(one: Any, other: Any) -> float:
    return len(set(one) & set(other)) / max(1, min(len(one), len(other)))


def choose(data: Any, request: Request) -> Cells:
    """The requested views of an AnnData or MuData in memory, in the order of `request.views`."""
    found = unpack(data, request)
    check_layer([found], request.layer)
    if request.views:
        by_name = {source.name: source for source in found.sources}
        if unknown := [name for name in request.views if name not in by_name]:
            held = " ".join([f"{listing([*by_name, *found.spare])}.", *found.notes])
            raise DataError(f"views= names '{unknown[0]}', but the data holds only {held}")
        found.sources = [by_name[name] for name in request.views]
    return found


def combine(views: Mapping[str, Any]) -> Cells:
    """Make sources of named views, expanding each AnnData or MuData into its modalities.

    If there is one, the other views must be DataFrames, so that their index can be joined to the cell names.
    """
    if not any(map(is_cells, views.values())):
        return Cells([Source(name, view) for name, view in views.items()])
    found = Cells()
    for name, view in views.items():
        if is_cells(view):
            part = unpack(view, USUAL)
            found.sources += qualified(part.sources, name)
            found.notes += part.notes
            add_columns(found.obs, part.obs)
        elif is_instance(view, "pandas", "DataFrame"):
            found.sources.append(Source(name, view.rename(index=str), origin="modality"))
        else:
            raise DataError(
                f"View '{name}' has no cell names to join it to an AnnData by. Make it an AnnData or a "
                "DataFrame."
            )
    return found


def qualified(modalities: list[Source], owner: str) -> list[Source]:
    """Rename the modalities to OWNER:NAME, or to OWNER if there is only one."""
    return [replace(m, name=owner if len(modalities) == 1 else f"{owner}:{m.name}") for m in modalities]


def obs_column(obs: Mapping[str, Any], name: str, option_name: str) -> Any:
    if name not in obs:
        held = listing(obs, 30) or "none"
        raise DataError(f"{option(option_name)} names '{name}', but the columns of obs are {held}.")
    return obs[name]
