"""Lists and tables about shapes: --labels, --exclude, --classes, --part-map and split lists.

`spreadsheet` splits a table into cells, and `names` finds the shapes that a written name means.
"""
