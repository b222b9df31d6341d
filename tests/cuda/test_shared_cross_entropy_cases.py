"""The CPU kernels' cases for NT-Xent, CLIP, SupCon and InfoNCE, on the CUDA kernels."""

from test_kernel_cross_entropies import *  # noqa: F403

del test_any_thread_count_is_right_and_repeats_its_bits  # noqa: F821  (about CPU threads)
