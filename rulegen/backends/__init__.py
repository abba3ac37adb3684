"""Backend discovery, the plugin hooks and the registry."""
