"""Common names for labels, ids, views and masks. Letter case, Unicode form and punctuation are ignored."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from .errors import DataError
from .spelling import folded


@lru_cache(maxsize=1 << 16)  # every rule tests every column's name
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _is_one_of(words: str) -> Callable[[str], bool]:
    pattern = re.compile(words)
    return lambda name: bool(pattern.fullmatch(_plain(name)))


_LABELS = (
    r"(true|real|class|cluster|gt)?(labels?|class(es)?)(id|name)?|target|(ground)?truth|gt|gnd|ytrue"
    r"|cluster(id)?|category"
)
is_label_column = _is_one_of(_LABELS)
# Accepts more names than `is_label_column`, because a column called y may well be a coordinate.
is_label_variable = _is_one_of(
    rf"{_LABELS}|(y|gt|gnd|true[yf]|lab|lbls?)(all|data|true|train|test|tr|te)?\d*"
    r"|(?!.*(with|without|no)label).*(label(?!l?ed)|truth).*"
)
# These headings mean labels only if the column's values look like classes.
may_name_classes = _is_one_of(
    r"y|cls|lbl|groups?|(cell|sub|geno|pheno)?type|species|outcome|diagnosis|condition|digit|response|topic|genre"
)
# Accepts fewer names than `is_label_column`, because an obs column called cluster is an earlier result.
is_cell_type = _is_one_of(r"cell(types?|labels?|class)|labels?|(ground)?truth|true(labels?|class)")
is_sample_sheet = _is_one_of(r"meta(data)?|annotations?|sample(info|sheet)")

_VIEWS = r"(x|v|f|views?|data|dataviews?|fea|feats?|features?|mod|modality)"
is_views = _is_one_of(rf"{_VIEWS}s?")
is_numbered_view = _is_one_of(rf"{_VIEWS}\d+")  # not arr_0, a name that numpy gives to labels too

_MISSING = r".*(miss|absent).*"
is_inverted_mask = _is_one_of(_MISSING)
is_mask = _is_one_of(
    rf"{_MISSING}|.*(mask|present|observed|avail|exist|indicator).*|ind|inds|index|indexes|idx|folds?|w|we"
)

# The headings of a table that has a row for each gene, or the like.
is_feature_heading = _is_one_of(
    r"(ensembl|entrez|hugo|hgnc|ncbi|official)?(gene|feature|probe(set)?|protein|metabolite|transcript|peptide|mirna"
    r"|peak|cpg|otu|asv|taxon|analyte|variable|symbol)s?(ids?|names?|symbols?)?|ensembl(id)?|entrez(id)?|idref"
)
is_position_heading = _is_one_of(r"start|end|(gene)?length|chr(om(osome)?)?|position")
is_sample_name = _is_one_of(
    r"(sample|patient|subject|donor|cell|mouse|gsm|srr|err)[a-z]?\d+|tcga.+|[acgt]{12,}\d*"
)

# Digits under these headings are codes. Without a leading zero, a postal code looks just like an income.
is_code_column = _is_one_of(
    r".*(zip(code)?5?|post(al)?code|postleitzahl|codepostal|codigopostal|pincode|phone(no|number))"
    r"|plz|cep|fips|(tele)?phone|fax|isbn|ean|sku|ssn"
)

_is_usual_id = _is_one_of(
    r"(sample|subject|patient|row|cell|case|item|record|doc|document|image|user|participant|specimen)"
    r"(ids?|name|no|nr|number)|id|samples?|subject|patient|participant|specimen|names?|index|idx|barcode"
    r"|filename|rownames|uu?id|identifier|unnamed0"
)
_ID_SUFFIX = re.compile(r"[ _.-](id|ID|Id)$|[a-z](ID|Id)$")


@lru_cache(maxsize=1 << 16)
def is_id_column(name: str) -> bool:
    has_suffix = _ID_SUFFIX.search(unicodedata.normalize("NFKC", name).strip())
    return bool(has_suffix or _is_usual_id(name)) and not is_label_column(name)


def is_running_number(name: str) -> bool:
    """Whether the heading is one that pandas or R gives to the row numbers that it adds."""
    return folded(name) in ("", "index", "unnamed: 0", "...1", "level_0")


def id_owner(name: str) -> str:
    """The entity that an id heading names: "customer" for "Customer ID", and "" for a bare "id"."""
    return re.sub(r"(id|no|nr|number|index|idx)$", "", _plain(name))


def name_one_thing(one: str, other: str) -> bool:
    """Whether two headings can name the same ids: mouse and mouse_id can, but not mouse and account_id."""
    stems = id_owner(one), id_owner(other)
    return stems[0] == stems[1] or "" in stems or (_is_usual_id(one) and _is_usual_id(other))


def only_count(names: list[str]) -> bool:
    """Whether the columns are just numbered, from 0 or from 1."""
    return any(all(name == str(j) for j, name in enumerate(names, start)) for start in (0, 1))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts X2 before X10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def by_name(pairs: Iterable[tuple[Any, Any]], what: str) -> dict[str, Any]:
    """The values by their names as text, which must differ: 1 and "1" are one name."""
    named: dict[str, Any] = {}
    for name, value in pairs:
        if str(name) in named:
            raise DataError(f"Two {what} are named '{name}'. Rename one of them.")
        named[str(name)] = value
    return named


def as_list(names: Any) -> list[Any]:
    """Convert one name, a list or tuple of names, or None to a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple) else [names]
