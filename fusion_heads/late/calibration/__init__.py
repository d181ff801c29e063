"""Making the sources' scores comparable, from labelled validation data."""
