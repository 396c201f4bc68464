"""Lists and tables about shapes: --labels, --exclude, --classes, --part-map and split lists.

All are read through `spreadsheet`, and find the shapes that they mean through `names`.
"""
