"""The neural networks. Each is one file with its architecture and loss; the rest is shared."""
