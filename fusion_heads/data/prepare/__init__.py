"""From a card and a dataset as distributed to its manifests."""
