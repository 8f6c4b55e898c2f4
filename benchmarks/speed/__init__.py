"""Each row of the speed targets beside its peer: `python -m benchmarks.speed [ROW...]`."""
