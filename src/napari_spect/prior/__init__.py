"""Prior energies and the closed-form estimates of their weight (eq. 2 to 8)."""
