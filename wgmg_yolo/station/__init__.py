"""The operator's web page and its HTTP interface, over the Python calls."""
