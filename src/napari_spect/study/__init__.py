"""Experiments that judge and choose λ by its RMSE (eq. 9)."""
