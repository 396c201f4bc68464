"""How hot loops are compiled: the decorators, and the vector lanes."""
