"""Read an entry's files into one Mesh or Cloud, with any labels that lie beside them."""
