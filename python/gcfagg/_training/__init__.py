"""The training loop and what it needs.

`settings`, `model`, `objective` and `trainer` are GCFAgg's. `incomplete` has the same four for DSIMVC++ and
DSIMVC. The rest is shared.
"""
