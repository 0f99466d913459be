"""Pages that run the instance: sign-in, people, first run, settings and status."""
