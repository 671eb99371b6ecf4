"""A study, from cohort to result."""
