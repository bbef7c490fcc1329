"""Triton kernels. Only this package needs Triton, and it is imported when a kernel first runs.

Every kernel keeps to these rules:

- Batch and image sizes are unspecialised run-time arguments, so a new size compiles nothing.
- Element offsets are 64-bit.
- An element is written by one program and never read in the same launch. Sums across programs
  go through a row of partial sums each. So there are no atomics or races, and runs repeat exactly.
- Arithmetic outside matrix products is in fp32, whatever is stored.
- Only compile-time arguments are annotated, because Triton gives annotations a meaning.
"""
