"""The reference genome, the panel on it, and tables of positions. These need no options."""
