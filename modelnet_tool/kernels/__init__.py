"""How hot loops are compiled and cached, and the vector lanes that they may use."""
