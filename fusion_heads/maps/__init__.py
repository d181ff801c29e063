"""Masks, their misalignment, and the probability maps made from them."""
