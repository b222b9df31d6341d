"""Trains a network on prepared views.

`training` lists the phases of a fit. Each phase repeats a `step`, which samples from `batches`, runs the
`network`, and minimises an `objective` with `adam`. `steppers` chooses how a step runs: as a CUDA graph
(`captured`), in the CPU kernels (`native`), or in eager torch. `loop` takes the steps, and keeps the history
and the checkpoints.
"""
