"""The jobs that users call; the command line only wraps them."""
