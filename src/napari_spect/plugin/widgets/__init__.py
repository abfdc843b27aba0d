"""The dock. Each step gathers arguments, runs one verb and shows the result."""
