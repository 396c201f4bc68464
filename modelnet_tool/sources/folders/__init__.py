"""List a folder or zip of a user's own files. `listing.list_files` goes through these in turn:

own_output    which folders this tool wrote
file_kinds    which files are shapes, and which are their materials, labels or notes
arrangement   the built-in pattern that fits; `suggestions` offers others if none does
patterns      each shape's class, split and name, from its path
source_lists  splits and classes from the lists that lie in the source
label_paths   the file of labels that --parts names for each shape
"""
