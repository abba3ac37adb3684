"""Rule lists: the first rule that matches a row decides its class."""
