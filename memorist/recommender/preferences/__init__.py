"""Likes, dislikes and requests in a user's own words."""
