"""Arguments that several commands share, each with the code that reads it."""
