"""The general reader, for handoffs that follow no protocol: it goes by what a heading or label means."""
