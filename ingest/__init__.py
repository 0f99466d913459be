"""What comes in: GitHub, uploads, files and the demo, all through the inbox."""
