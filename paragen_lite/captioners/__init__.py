"""One interface for every model, and the two kinds of model behind it."""
