"""Videos and drawn clips, as the frames that the models are given."""
