"""A light encoder that brings masks into any detector with an FPN."""
