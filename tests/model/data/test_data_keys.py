"""Tables are joined by what they share, and never on weak evidence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg import Schema, Views, load
from gcfagg._data import DataError

N = 30
NUMBER = np.arange(N) + 1
OWNER = np.random.default_rng(0).permutation(NUMBER)
NAMES = np.array([f"c{i}" for i in range(N + 1)])
X = np.random.default_rng(1).normal(size=N).round(2)


@pytest.fixture
def tables(folder):
    return lambda **own: folder(**{name: pd.DataFrame(x).to_csv(index=False) for name, x in own.items()})


def days(seed, n=N, span=1000):
    picked = np.random.default_rng(seed).permutation(span)[:n]
    return (pd.Timestamp("2020-01-01") + pd.to_timedelta(picked, "D")).strftime("%Y-%m-%d")


@pytest.mark.parametrize("own", ["account_id", "id", "Sample"])
@pytest.mark.parametrize(
    ("shared", "spell"), [("customer_id", int), ("client", int), ("email", "u{}@x.org".format)]
)
def test_the_key_is_the_column_that_the_tables_share(tables, own, shared, spell):
    accounts = {own: NUMBER, "x": OWNER + 0.5, shared: list(map(spell, OWNER))}
    data = load(tables(accounts=accounts, people={shared: list(map(spell, NUMBER)), "u": NUMBER + 0.5}))
    assert len(data) == N
    assert_array_equal(*data.views)


@pytest.mark.parametrize(
    ("ours", "theirs", "choice"),
    [
        ({"account_id": NUMBER}, {"customer_id": OWNER}, "accounts:account_id,customers:customer_id"),
        ({"id": NUMBER, "customer_id": OWNER}, {"id": NUMBER}, "customer_id,id"),
        ({"id": NUMBER, "email": NAMES[OWNER]}, {"id": NUMBER, "email": NAMES[NUMBER]}, "email"),
        ({"signup": days(0, span=N)}, {"last_order": days(1, span=N)}, "first"),
    ],
)
def test_a_join_that_could_be_chance_needs_the_key_named(tables, ours, theirs, choice):
    path = tables(accounts=ours | {"x": X}, customers=theirs | {"u": X + 1})
    with pytest.raises(DataError, match="--id-column"):
        load(path)
    assert load(path, id_column=choice).present.sum() == 2 * N


def test_first_columns_of_names_under_two_headings_must_list_the_same_samples(tables):
    born = {"birthplace": NAMES[:N], "x": X}
    assert len(load(tables(a=born, b={"residence": NAMES[1:N], "u": X[1:]}))) == N
    path = tables(a=born, b={"residence": NAMES[1:], "u": X})
    with pytest.raises(DataError, match=r"by chance.*a:birthplace,b:residence"):
        load(path)
    assert len(load(path, id_column="a:birthplace,b:residence")) == N + 1


def test_parts_of_a_text_table_are_not_taken_for_views(tables):
    parts = {"part-00000": {"x": X, "y": X + 1}, "part-00001": {"x": X + 2, "y": X + 3}}
    path = tables(**parts)
    with pytest.raises(DataError, match=r"parts of one table.*--views"):
        load(path)
    assert load(path, views=list(parts)).widths == [2, 2]


def test_row_numbers_are_not_joined_to_other_ids(folder):
    path = folder(
        a=pd.DataFrame({"x": X}).to_csv(), b=pd.DataFrame({"customer_id": OWNER, "u": X}).to_csv(index=False)
    )
    with pytest.raises(DataError, match=r"by chance.*--id-column"):
        load(path)


@pytest.mark.parametrize("own", [{}, {"order_id": np.arange(3 * N)}, {"id": np.arange(3 * N) + 1}])
def test_repeated_ids_are_to_be_summed(tables, own):
    orders = own | {"customer_id": np.tile(OWNER, 3), "amount": np.tile(X, 3)}
    with pytest.raises(DataError, match=r"line 32, column 'customer_id' has the duplicate.*sum") as error:
        load(tables(customers={"customer_id": NUMBER, "age": X}, orders=orders))
    assert "id_column" not in str(error.value)


def test_repeated_ids_of_a_dataframe_are_to_be_summed():
    with pytest.raises(DataError, match=r"duplicate id 'c1'.*Sum"):
        Views(pd.DataFrame({"amount": [1.5, 2.5, 3.5]}, ["c1", "c2", "c1"]))


def test_dates_are_features_unless_the_tables_share_them(tables):
    data = load(tables(a={"signup": days(0), "x": X}, b={"last_order": days(1), "u": X}))
    assert (len(data), data.column_names) == (N, [["signup", "x"], ["last_order", "u"]])
    data = load(tables(a={"signup": days(0), "id": NAMES[1:], "x": X}, b={"id": NAMES[1:], "u": X}))
    assert data.column_names[0] == ["signup", "x"]
    assert_array_equal(
        *load(tables(a={"day": days(0), "x": X}, b={"day": days(0)[::-1], "u": X[::-1]})).views
    )


def test_sentences_in_the_first_column_are_no_key(tables):
    remarks = [f"call {i} was about the {'bill' if i % 2 else 'router'} again" for i in range(N)]
    assert load(tables(a={"remark": remarks, "x": X})).column_names == [["remark:bill", "remark:router", "x"]]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("P3-b", "P3.b"), ("P 3", "P_3"), ("S-007", "S7"), ("12ab", "X12ab"), ("José", "Jose"), ("a–1", "a-1")],
)
def test_ids_that_were_respelled_are_refused(tables, ours, theirs):
    with pytest.raises(DataError, match="look like one sample"):
        load(tables(a={"id": [*NAMES[:29], ours], "x": X}, b={"id": [*NAMES[:29], theirs], "u": X}))


def test_ids_that_only_resemble_each_other_are_two_samples(tables):
    assert (
        len(load(tables(a={"id": [*NAMES[:29], "1-12"], "x": X}, b={"id": [*NAMES[:29], "11-2"], "u": X})))
        == 31
    )


def test_a_small_overlap_is_refused_unless_the_key_is_named(tables):
    ours, theirs = ([f"s{i}" for i in range(start, start + N)] for start in (0, N - 2))
    path = tables(a={"id": ours, "x": X}, b={"id": theirs, "u": X})
    with pytest.raises(DataError, match=r"share only 2 .*--id-column"):
        load(path)
    assert len(load(path, id_column="id")) == 2 * N - 2
    of_a_released_model = Schema(options={"inherited": True})
    assert len(load(path, schema=of_a_released_model)) == 2 * N - 2
    with pytest.raises(DataError, match="share only 2"):
        Views([pd.DataFrame(X, ours), pd.DataFrame(X, theirs)])


@pytest.mark.parametrize("respell", ["{}-01", "site_{}"])
def test_many_ids_that_gained_a_part_are_refused(tables, respell):
    theirs = [name if i % 3 else respell.format(name) for i, name in enumerate(NAMES[:N])]
    with pytest.raises(DataError, match="look like one sample"):
        load(tables(a={"id": NAMES[:N], "x": X}, b={"id": theirs, "u": X}))


def test_another_tables_ids_under_another_heading_are_no_feature(tables):
    with pytest.raises(DataError, match="Give 'b:client' for id_column"):
        load(tables(a={"id": NUMBER, "x": X}, b={"u": X, "client": OWNER}))
