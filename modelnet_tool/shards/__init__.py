"""HDF5 shards and the lists beside them: reading and writing."""
