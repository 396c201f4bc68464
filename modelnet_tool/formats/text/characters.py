"""The codes of the characters that kernels look for, since a kernel can't call `ord`."""

LINE_FEED, RETURN, SPACE = b"\n\r "
PLUS, MINUS, POINT, HASH, SLASH = b"+-.#/"
ZERO, NINE = b"09"
LETTER_E, LETTER_F = b"ef"
# Setting this bit makes a capital letter a small one.
LOWER_CASE = 32
