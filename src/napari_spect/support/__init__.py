"""What every other package leans on: checks, threads, vectors and progress."""
