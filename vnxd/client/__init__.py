"""What a person can ask of vnxd, as typed functions. Nothing here parses arguments or prints."""
