"""What commit 44c9bcb released stays: its flags, JSON keys, exit statuses and stored files.

These tests use only the command line. `record.py` made their expectations by running that commit.
"""
