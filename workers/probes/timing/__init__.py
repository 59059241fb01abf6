"""The stopwatch, the trial, its operations and their proofs."""
