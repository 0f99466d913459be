"""The database queries that the pages, the API, the bot and the commands share. They only read."""
