"""From prepared views to a trained network.

`training` lays out a fit's phases. Each has a `step`, which draws `batches`, passes them through the
`network`, and lets `adam` lower an `objective`. `loop` takes the steps, and keeps history and checkpoints.
"""
