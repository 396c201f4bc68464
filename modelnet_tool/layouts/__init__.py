"""Each layout encodes a shape (in the workers), plans and writes its files, and reads them back."""
