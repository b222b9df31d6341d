"""What people call their labels, ids and masks. Letter case, width and punctuation do not count."""

import re
import unicodedata
from functools import lru_cache

from .spelling import folded

_LABEL_COLUMN = re.compile(
    r"(true|real|class|cluster|gt)?(labels?|class(es)?)(id|name)?|target|(ground)?truth|gt|gnd|ytrue"
    r"|cluster(id)?|category"
)
_LABEL_VARIABLE = re.compile(
    r"(y|gt|gnd|true[yf]|lab|lbls?)(all|data|true|train|test|tr|te)?\d*"
    r"|(?!.*(with|without|no)label).*(label(?!l?ed)|truth).*"
)
_ID_COLUMN = re.compile(
    r"(sample|subject|patient|row|cell|case|item|record|doc|document|image|user|participant|specimen)"
    r"(ids?|name|no|nr|number)|id|samples?|subject|patient|participant|specimen|names?|index|idx|barcode"
    r"|filename|rownames|uu?id|identifier|unnamed0"
)
_ID_SUFFIX = re.compile(r"[ _.-](id|ID|Id)$|[a-z](ID|Id)$")
_CODE_COLUMN = re.compile(
    r".*(zip(code)?5?|post(al)?code|postleitzahl|codepostal|codigopostal|pincode|phone(no|number))"
    r"|plz|cep|fips|(tele)?phone|fax|isbn|ean|sku|ssn"
)
_MASK = re.compile(
    r".*(mask|present|observed|avail|exist|indicator).*|ind|inds|index|indexes|idx|folds?|w|we"
)
_VIEWS = r"(x|v|f|views?|data|dataviews?|fea|feats?|features?|mod|modality)"
_CLASS_COLUMN = re.compile(
    r"y|cls|lbl|groups?|(cell|sub|geno|pheno)?type|species|outcome|diagnosis|condition|digit|response|topic|genre"
)
_CELL_TYPE = re.compile(r"cell(types?|labels?|class)|labels?|(ground)?truth|true(labels?|class)")
_FEATURE_HEADING = re.compile(
    r"(ensembl|entrez|hugo|hgnc|ncbi|official)?(gene|feature|probe(set)?|protein|metabolite|transcript|peptide|mirna"
    r"|peak|cpg|otu|asv|taxon|analyte|variable|symbol)s?(ids?|names?|symbols?)?|ensembl(id)?|entrez(id)?|idref"
)
_POSITION_HEADING = re.compile(r"start|end|(gene)?length|chr(om(osome)?)?|position")
_SAMPLE_NAME = re.compile(
    r"(sample|patient|subject|donor|cell|mouse|gsm|srr|err)[a-z]?\d+|tcga.+|[acgt]{12,}\d*"
)
_SAMPLE_SHEET = re.compile(r"meta(data)?|annotations?|sample(info|sheet)")
_INVERTED_MASK = re.compile(r".*(miss|absent).*")


@lru_cache(maxsize=1 << 16)  # each rule asks of every column
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def is_label_column(name: str) -> bool:
    return bool(_LABEL_COLUMN.fullmatch(_plain(name)))


def is_label_variable(name: str) -> bool:
    """Wider than for columns, where y is as likely to be a coordinate."""
    return is_label_column(name) or bool(_LABEL_VARIABLE.fullmatch(_plain(name)))


def may_name_classes(name: str) -> bool:
    """A column's name that means labels only if its values are classes."""
    return bool(_CLASS_COLUMN.fullmatch(_plain(name)))


def is_cell_type(name: str) -> bool:
    """Narrower than for tables, since a column of obs called cluster is an earlier result."""
    return ":" not in name and bool(_CELL_TYPE.fullmatch(_plain(name)))


def is_sample_sheet(name: str) -> bool:
    return bool(_SAMPLE_SHEET.fullmatch(_plain(name)))


def is_views(name: str) -> bool:
    return bool(re.fullmatch(_VIEWS + "s?", _plain(name)))


def is_numbered_view(name: str) -> bool:
    """X1 or view_0. Not arr_0, a name that numpy gives to labels too."""
    return bool(re.fullmatch(_VIEWS + r"\d+", _plain(name)))


@lru_cache(maxsize=1 << 16)
def is_id_column(name: str) -> bool:
    named = _ID_COLUMN.fullmatch(_plain(name)) or _ID_SUFFIX.search(
        unicodedata.normalize("NFKC", name).strip()
    )
    return bool(named) and not is_label_column(name)


def is_id_variable(name: str) -> bool:
    """Whether an array is named like sample ids. "ids" counts here, but above a column it may be a gene."""
    return is_id_column(name) or _plain(name) == "ids"


def is_feature_heading(name: str) -> bool:
    """What stands above the names of genes and the like."""
    return bool(_FEATURE_HEADING.fullmatch(_plain(name)))


def is_position_heading(name: str) -> bool:
    return bool(_POSITION_HEADING.fullmatch(_plain(name)))


def is_sample_name(name: str) -> bool:
    return bool(_SAMPLE_NAME.fullmatch(_plain(name)))


def is_running_number(name: str) -> bool:
    """What pandas and R call the row numbers that they add."""
    return folded(name) in ("", "index", "unnamed: 0", "...1", "level_0")


def is_code_column(name: str) -> bool:
    """A heading under which digits are no amount."""
    return bool(_CODE_COLUMN.fullmatch(_plain(name)))


def id_owner(name: str) -> str:
    """What the ids under a heading belong to: customer for Customer ID, and nothing for a bare id."""
    return re.sub(r"(id|no|nr|number|index|idx)$", "", _plain(name))


def name_one_thing(one: str, other: str) -> bool:
    """Whether two headings can stand above the same ids: mouse and mouse_id, but not account_id."""
    stems = id_owner(one), id_owner(other)
    are_usual = all(_ID_COLUMN.fullmatch(_plain(name)) for name in (one, other))
    return stems[0] == stems[1] or "" in stems or are_usual


def is_mask(name: str) -> bool:
    return bool(_MASK.fullmatch(_plain(name))) or is_inverted_mask(name)


def is_inverted_mask(name: str) -> bool:
    return bool(_INVERTED_MASK.fullmatch(_plain(name)))


def only_count(names: list[str]) -> bool:
    """Whether the columns are just numbered, from 0 or from 1."""
    return any(all(name == str(j) for j, name in enumerate(names, start)) for start in (0, 1))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts X2 before X10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]
