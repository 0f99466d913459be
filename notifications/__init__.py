"""Tells people the news, by chat, email or webhook. See docs/notifications.md."""
