"""From sheets of typed cells to a schema: the rules, in the order in which they apply.

Each rule decides only what is still open, and gives its reason. So options win over a schema, and a full
schema leaves nothing to guess. Where the evidence is weak, a rule stops with the option that settles it.
"""

from . import classes, given, joins, keys, known, notation, rows, turning, types
from .table import Job, Table

FOR_FILES = (
    turning.turn_tables,
    rows.settle_headers,
    rows.drop_other_rows,
    given.name_columns,
    given.apply_options,
    known.apply_schema,
    known.set_aside_empty,
    notation.restore_ids,
    keys.find_keys,
    keys.drop_side_sheets,
    turning.check_rows_are_samples,
    joins.check_keys,
    joins.check_joins,
    rows.restore_gaps,
    joins.check_order,
    classes.find_outcomes,
    classes.find_label_tables,
    classes.find_named_labels,
    classes.find_unnamed_labels,
    notation.restore_codes,
    known.close_unlisted,
    given.close_roles,
    types.find_types,
    notation.find_number_formats,
    notation.find_date_formats,
)
# A DataFrame's header, rows and key (its index) need no inference, and its columns are meant as features.
FOR_FRAMES = (
    given.name_columns,
    known.apply_schema,
    classes.refuse_ids_and_labels,
    known.close_unlisted,
    given.close_roles,
    types.find_types,
    notation.find_number_formats,
    notation.find_date_formats,
)
FOR_OUTCOMES = (types.find_types, notation.find_number_formats)

__all__ = ["FOR_FILES", "FOR_FRAMES", "FOR_OUTCOMES", "Job", "Table"]
