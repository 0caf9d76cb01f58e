"""The command line: a thin file for each command, which imports heavy code only to run."""
