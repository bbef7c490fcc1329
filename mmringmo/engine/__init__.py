"""Hooks, loops and config handling round the stock runner."""
