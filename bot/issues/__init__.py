"""Opens GitHub issues for flakes, and keeps them up to date. `history.issues` decides which."""
