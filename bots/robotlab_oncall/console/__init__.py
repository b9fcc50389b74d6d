"""The bot's pages in the web console. Their buttons run the commands of chat.py."""
