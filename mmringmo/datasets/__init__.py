"""Dataset classes and transforms: what a runner reads."""
