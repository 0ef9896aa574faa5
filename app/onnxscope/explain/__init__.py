"""Crash logs from other machines, read and explained."""
