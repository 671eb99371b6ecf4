"""Run the same problem through R glmnet and set the two answers side by side."""
