"""The profile: what must hold on every turn, as a view of notes and sources."""
