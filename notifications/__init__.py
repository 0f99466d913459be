"""Tells people the news, by chat, email or webhook. See docs/tasks/notifications.md."""
