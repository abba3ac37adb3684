"""Convert tables and text to Boolean literals."""
