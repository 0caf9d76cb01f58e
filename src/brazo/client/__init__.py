"""A store's own methods, over HTTP."""
