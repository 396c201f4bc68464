"""Bytes to a Mesh or a Cloud, and back."""
