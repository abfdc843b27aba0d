"""The camera, its system matrix H and simulated scans (eq. 1)."""
