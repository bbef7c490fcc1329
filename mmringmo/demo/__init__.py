"""The whole workflow at a small size, on generated scenes."""
