"""A readable copy of the course and slide decks, made from the stored outputs.

Nothing is executed, and no page fetches anything: each works offline, from a file.
"""
