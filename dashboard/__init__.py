"""What goes out to people and programs: pages, charts, the JSON API and their users."""
