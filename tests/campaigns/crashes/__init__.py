"""Kills, restarts, lost replies and wrong clocks, all caused from outside."""
