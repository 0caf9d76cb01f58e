"""Users' files and frames into typed columns: the one reader behind every command."""
