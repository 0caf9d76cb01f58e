"""Facts about built-in policies that let the engine skip work. None changes the odds."""
