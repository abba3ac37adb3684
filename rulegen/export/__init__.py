"""Model export as text, data frames, HTML and SQL."""
