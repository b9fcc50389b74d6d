"""The durable platform: bots, the journal, the inbox, the outbox and timers."""
