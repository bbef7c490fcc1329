"""Tensor functions: a PyTorch reference and, beside it, the fused version."""
