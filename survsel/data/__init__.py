"""From a file to a checked cohort, and the design that codes it."""
