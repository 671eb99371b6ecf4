"""The penalized-GLM layer: arrays in, arrays out. `docs/solver.md` is the guided tour."""
