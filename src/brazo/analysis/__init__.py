"""What a log shows: a verdict, or what another policy would have earned."""
