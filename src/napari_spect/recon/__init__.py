"""The MAP solver, and OSEM and FBP to compare it with."""
