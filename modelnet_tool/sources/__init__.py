"""Turn a folder, a zip, a pack or a list of shapes into entries: one for each shape.

`selection.open_source` is the way in. For a folder or zip of a user's own files it goes through:

    store         the files, and their bytes
    own_output    which folders this tool wrote
    file_kinds    which files are shapes, and which only serve them
    arrangement   the built-in pattern that fits; `suggestions` offers others if none does
    listing       an entry for each shape, by the language of `patterns`
    split_lists   splits and classes from the source's own lists
    label_paths   the file of labels that --parts names for each shape

Then `labels`, `exclusions`, `classes` and `holding_out` apply the options, to any kind of source.
All lists and tables find their shapes through `names`.
"""
