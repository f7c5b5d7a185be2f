"""Compares the plugin with real creates and with stock Nova, setting by setting."""
