"""Timelines that people write or export: was each release proven, violated, or only timed?"""
