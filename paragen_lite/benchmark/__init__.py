"""How fast the tuned path is: a plain reference, made-up data, and the clock."""
