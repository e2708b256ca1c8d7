"""Recognition from video: sources, tracking, liveness and visits.

All but `results` and `files` need the `video` extra.
"""
