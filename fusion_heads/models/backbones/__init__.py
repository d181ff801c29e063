"""A backbone for each stream of modalities, and the operators that merge the streams."""
