"""PLY: Stanford's polygon format, in text and binary."""
