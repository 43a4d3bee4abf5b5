"""What the model is shown: the profile and the recalled memories, as prompt text."""
