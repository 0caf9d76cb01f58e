"""From rewards to a verdict. A file, a live experiment and a plan all go through this."""
