"""Finds and records what people may want to be told of. See docs/tasks/notifications.md."""
