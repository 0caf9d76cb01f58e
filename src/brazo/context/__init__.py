"""Features of a request, and the model of each arm that contextual policies share."""
