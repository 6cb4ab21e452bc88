"""Arrays in, arrays out. Nothing here knows of symbols or files."""
