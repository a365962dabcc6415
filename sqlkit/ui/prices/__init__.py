"""The parts of the Stock reload page, which shows any task that has `[candles]`."""
