"""`vqa publish`: checkpoints to a Hub repo, and the app to a Space."""
