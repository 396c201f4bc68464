"""Text to numbers and back: the scanner and the printer."""
