"""The dataset, and the transforms that carry a frame from its files to one stacked tensor."""
