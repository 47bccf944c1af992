"""What is done with `Features` of any modality: merging, matching to a card, and saving."""
