"""Training and scoring one of the paper's benchmarks, and setting the result beside the paper's."""
