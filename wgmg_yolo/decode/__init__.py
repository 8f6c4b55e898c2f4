"""From network outputs to masks, at the cost of the objects' own pixels."""
