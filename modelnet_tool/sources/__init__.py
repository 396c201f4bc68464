"""Turn a folder, a zip, a pack or a list of shapes into entries: one for each shape.

`selection.open_source` is the way in. It lists the source through `folders`, `packs` or
`python_shapes`, and `tables` and `holding_out` then apply the options. No shape is read until a
worker gives its entry to the source's `Reader`. The code that reads files is in `readers`.
"""
