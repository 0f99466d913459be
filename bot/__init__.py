"""What goes out to GitHub: the pull request comment, the check run and re-runs."""
