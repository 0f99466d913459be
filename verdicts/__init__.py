"""The one service that judges failures and runs. The gate, the bot, the pages and the API all ask it."""
